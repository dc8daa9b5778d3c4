//! The bucket, where callers wait in line.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use futures_util::FutureExt;
use paceline::{Rate, TokenBucket};
use paceline_tests::bench::{Sample, Table, time};
use paceline_tokio::TokioClock;
use tokio::time::{Instant, sleep_until};

use crate::per_second;

const WAITERS: u64 = 1_000;

/// The whole process's processor time for `WAITERS` tasks that each take two tokens, on tokio in real time.
fn crowd<L: Send + Sync + 'static, F: Future<Output = ()> + Send + 'static>(
    limiter: L,
    take: fn(Arc<L>) -> F,
) -> Sample {
    let used = || Duration::try_from(rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime)).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let limiter = Arc::new(limiter);
    let task = |limiter: Arc<L>| async move {
        take(limiter.clone()).await;
        take(limiter).await;
    };
    let tasks: Vec<_> = (0..WAITERS).map(|_| runtime.spawn(task(limiter.clone()))).collect();
    let before = used();
    runtime.block_on(async {
        for task in tasks.into_iter().rev() {
            task.await.unwrap();
        }
    });
    Sample { operations: 2 * WAITERS, elapsed: used() - before }
}

pub fn crowds() {
    let mut table = Table::new("1,000 waiters: processor time for a grant");
    for rate in [2_000_u32, 20_000] {
        // The burst is a millisecond's tokens. Paceline also keeps those of the 2 ms by which tokio's timers may be
        // late, so the peers get room for 3. Even so leaky-bucket, which adds one refill a wake, reaches half its rate.
        let (burst, room) = (rate / 1_000, 3 * rate / 1_000);
        let mut ours = || {
            let bucket = TokenBucket::empty(Rate::per_second(rate.into()), burst.into(), TokioClock::new());
            crowd(bucket, |bucket| async move { bucket.acquire(1).await.unwrap() })
        };
        let mut governor = || {
            let limiter = governor::RateLimiter::direct(per_second(rate, room));
            crowd(limiter, |limiter| async move { limiter.until_ready().await })
        };
        let mut leaky = || {
            let mut builder = leaky_bucket::RateLimiter::builder();
            let limiter = builder.max(room as usize).refill(burst as usize).interval(Duration::from_millis(1)).build();
            crowd(limiter, |limiter| async move { limiter.acquire(1).await })
        };
        table.row(
            &format!("{rate} a second"),
            &mut [("paceline", &mut ours), ("governor", &mut governor), ("leaky-bucket", &mut leaky)],
        );
        // The least that a timer for each waiter costs: turns are counted off, with no line and no lock.
        let mut floor = || {
            let turns = (Instant::now(), Duration::from_secs(1) / rate, AtomicU32::new(1));
            crowd(turns, |turns| sleep_until(turns.0 + turns.1 * turns.2.fetch_add(1, Relaxed)))
        };
        table.row(
            &format!("{rate} a second, no bucket: a timer each"),
            &mut [("floor", &mut floor), ("leaky-bucket", &mut leaky)],
        );
    }
}

/// Slack is what keeps this at 100,000 ns on timers that tick once a millisecond.
pub fn fine_rate() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let take_all = async || {
        let bucket = TokenBucket::empty(Rate::per_second(10_000), 1, TokioClock::new());
        for _ in 0..2_000 {
            bucket.acquire(1).await.unwrap();
        }
    };
    Table::new("Bucket of 10,000 a second with a burst of 1: real time for a grant")
        .row("one caller on tokio", &mut [("paceline", &mut || time(2_000, || runtime.block_on(take_all())))]);
}

pub fn cancelling() {
    let mut table = Table::new("Bucket: joining the line and cancelling");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let _context = runtime.enter();
    for others in [10, 100_000] {
        let bucket = TokenBucket::empty(Rate::new(1, Duration::from_secs(600)), 1, TokioClock::new());
        let join = || {
            let mut waiter = Box::pin(bucket.acquire(1));
            assert!(waiter.as_mut().now_or_never().is_none());
            waiter
        };
        let mut line: Vec<_> = (0..others).map(|_| join()).collect();
        // The same ten are replaced at both lengths, so that the processor's caches do not decide the result.
        let mut rng = fastrand::Rng::with_seed(1);
        let mut replace = || time(5_000, || (0..5_000).for_each(|_| line[rng.usize(..10) * (others / 10)] = join()));
        table.row(&format!("{others} waiters"), &mut [("paceline", &mut replace)]);
        let mut line = VecDeque::from(line);
        let mut rotate = || time(5_000, || (0..5_000).for_each(|_| (line.pop_front(), line.push_back(join())).1));
        table.row(&format!("{others} waiters, the oldest"), &mut [("paceline", &mut rotate)]);
    }
}
