//! Twelve slow jobs on smol: three at once, ten a second, with results in order.
//!
//!     cargo run --example smol_downloads

use std::time::Duration;

use paceline::prelude::*;
use paceline::{Rate, TokenBucket};
use paceline_smol::SmolClock;

const CLOCK: SmolClock = SmolClock::new();

/// Stands in for a request. Every fourth page is slow.
async fn download(page: u32) -> String {
    CLOCK.sleep(Duration::from_millis(if page.is_multiple_of(4) { 400 } else { 50 })).await;
    format!("page {page}")
}

fn main() {
    let bucket = TokenBucket::new(Rate::per_second(10), 1, CLOCK);
    let start = CLOCK.now();
    let pages = (1..=12).rate_limit(&bucket).parallel_map_ordered(3, download);
    smol::block_on(pages.for_each(|page| async move {
        println!("{page} after {} ms", (CLOCK.now() - start).as_millis());
    }));
}
