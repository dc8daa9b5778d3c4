//! The workload on an ordered map whose jobs each take a token and a slot, and are retried.

#![no_std]
#![no_main]

use bench::{JOBS, LIMIT, fallible_job};
use paceline::prelude::*;
use paceline::{Inline, Pool, Rate, Retry, TokenBucket};
use paceline_embassy::EmbassyClock;

static POOL: Pool = Pool::new(3);
static BUCKET: TokenBucket<EmbassyClock> = TokenBucket::new(Rate::per_second(300), 5, EmbassyClock::new());
static RETRY: Retry<EmbassyClock> = Retry::with_seed(EmbassyClock::new(), 7);

async fn attempt(id: u32) -> Result<u32, ()> {
    let _slot = POOL.acquire(1).await.map_err(drop)?;
    BUCKET.acquire(1).await.map_err(drop)?;
    fallible_job(id).await
}

async fn job(id: u32) -> u32 {
    RETRY.run(|| attempt(id)).await.unwrap_or(JOBS)
}

bench::image!(bench::all_arrive_in_order!((0..JOBS).parallel_map_ordered(Inline::<LIMIT>::new(), job)));
