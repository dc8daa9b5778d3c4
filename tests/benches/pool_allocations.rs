//! Counts what the pool and retry allocate, and fails unless it is nothing.

use std::future::ready;
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use futures_util::future::join4;
use paceline::{Pool, Priority, Retry};
use paceline_tokio::TokioClock;
use smol::future::yield_now;

/// Polls `work` to its end with a waker that needs no heap.
fn count(label: &str, work: impl Future) {
    let mut work = pin!(work);
    let context = &mut Context::from_waker(Waker::noop());
    let counted = allocation_counter::measure(|| while work.as_mut().poll(context).is_pending() {});
    println!("| {label} | {} |", counted.count_total);
    assert_eq!(counted.count_total, 0, "{label} allocates");
}

fn main() {
    println!("\n### Pool and retry: allocations\n\n| Case | Allocations |\n|---|---:|");
    let pool = Pool::new(1);
    let turns = async |priority| {
        for _ in 0..1_000 {
            pool.run(yield_now()).priority(priority).await.unwrap();
        }
    };
    count("pool, free slot", turns(Priority::Normal));
    count("pool, waiters", join4(turns(Priority::High), turns(Priority::Normal), turns(Priority::Low), pool.idle()));
    let retry = Retry::new(TokioClock::new()).fixed(Duration::ZERO).retries(1_000);
    count("retry", retry.run(|| ready(Err::<(), _>(()))));
}
