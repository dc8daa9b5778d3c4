//! Maps on several threads that share a pool and a bucket, and cancel their waits. ThreadSanitizer watches this.

use std::time::Duration;

use futures_util::future::{join_all, select};
use futures_util::{FutureExt, StreamExt};
use paceline::prelude::*;
use paceline::{Pool, Rate, TokenBucket};
use paceline_tokio::{TokioClock, spawn};
use tokio::task::yield_now;

static POOL: Pool = Pool::new(3);
static BUCKET: TokenBucket<TokioClock> =
    TokenBucket::new(Rate::new(50, Duration::from_millis(1)), 4, TokioClock::new());

async fn job(id: usize) -> usize {
    let work = async {
        BUCKET.acquire(1).await.unwrap();
        POOL.run(yield_now()).await.unwrap();
        POOL.run(yield_now()).await.unwrap();
    };
    let patience = async {
        for _ in 0..id % 8 {
            yield_now().await;
        }
    };
    if id.is_multiple_of(2) {
        work.await
    } else {
        select(Box::pin(work), Box::pin(patience)).map(drop).await
    }
    id
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn every_job_comes_back_and_no_slot_or_place_is_left_taken() {
    let maps = (0..4).map(|_| spawn((0..1_000).parallel_map_ordered(70, job).collect::<Vec<_>>()));
    assert_eq!(join_all(maps).await, vec![Vec::from_iter(0..1_000); 4]);
    assert_eq!((POOL.running(), POOL.waiting(), BUCKET.waiting()), (0, 0, 0));
}
