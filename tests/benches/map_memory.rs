//! What the maps allocate. It is a program of its own, since counting would slow the peers that allocate most.

#[expect(dead_code, reason = "only one kind of job is needed here")]
#[path = "map/jobs.rs"]
mod jobs;

use futures_buffered::BufferedStreamExt;
use futures_util::{Stream, StreamExt, stream};
use paceline::prelude::*;
use paceline::{Inline, Limit};
use paceline_tests::bench::block_on;

use jobs::yield_once;

fn row<S: Stream>(name: &str, map: impl Fn(stream::Iter<std::ops::Range<usize>>) -> S) {
    let cells = [3, 100_000, 10_000_000].map(|items| {
        let mut used = Default::default();
        // Measured from inside, so that the executor's own waker is not counted.
        block_on(std::future::poll_fn(|cx| {
            used = allocation_counter::measure(|| {
                let mut count = std::pin::pin!(map(stream::iter(0..items)).count());
                while count.as_mut().poll(cx).map(|count| assert_eq!(count, items)).is_pending() {}
            });
            std::task::Poll::Ready(())
        }));
        let allocation_counter::AllocationInfo { count_total, bytes_max, .. } = used;
        format!("{count_total}, {bytes_max} B")
    });
    println!("| {name} | {} |", cells.join(" | "));
}

fn main() {
    println!("\n### Allocations and peak heap of a map at limit 256\n");
    println!("| Map | 3 items | 100,000 | 10 million |\n|---|---:|---:|---:|");
    row("paceline, unordered", |ids| ids.parallel_map(256, yield_once));
    row("paceline, ordered", |ids| ids.parallel_map_ordered(Limit::new(256), yield_once));
    row("paceline, `Inline`", |ids| ids.parallel_map(Inline::<256>::new(), yield_once));
    row("futures-buffered, unordered", |ids| ids.map(yield_once).buffered_unordered(256));
    row("futures-buffered, ordered", |ids| ids.map(yield_once).buffered_ordered(256));
    row("futures-util, unordered", |ids| ids.map(yield_once).buffer_unordered(256));
}
