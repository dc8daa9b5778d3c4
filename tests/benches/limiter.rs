//! Limiters beside governor and leaky-bucket, each on the same source of time as ours.

use std::hint::black_box;
use std::num::NonZeroU32;
use std::sync::{Arc, Barrier};
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use governor::clock::{FakeRelativeClock, MonotonicClock};
use governor::prelude::StreamRateLimitExt;
use paceline::prelude::*;
use paceline::{
    BucketState, InlineKeyedBuckets, InlineWindow, Instant, KeyedBuckets, MultiLimiter, QuantaClock, Quota, Rate, Rule,
    StrictWindow, TokenBucket,
};
use paceline_smol::SmolClock;
use paceline_tests::bench::{Sample, Table, block_on, time};
use paceline_tokio::TokioClock;

const CALLS: u64 = 200_000;

/// Both a rate and a burst that no row uses up.
const PLENTY: u32 = 1_000_000_000;

fn main() {
    free_tokens();
    other_limiters();
    unshared();
    waiters();
    fine_rate();
    cancelling();
    keyed();
}

fn per_second(rate: u32, burst: u32) -> governor::Quota {
    governor::Quota::per_second(NonZeroU32::new(rate).unwrap()).allow_burst(NonZeroU32::new(burst).unwrap())
}

fn plentiful<C: Clock>(clock: C) -> TokenBucket<C> {
    TokenBucket::new(Rate::per_second(PLENTY.into()), PLENTY.into(), clock)
}

/// Runs `work` on each of `threads` threads at once, and times them from the first start to the last end.
fn on_threads(threads: u64, work: impl Fn(u64) + Sync) -> Sample {
    let start = Barrier::new(threads as usize);
    let run = |thread| {
        start.wait();
        let began = std::time::Instant::now();
        work(thread);
        (began, std::time::Instant::now())
    };
    let (began, ended): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
        let handles: Vec<_> = (0..threads).map(|thread| scope.spawn(move || run(thread))).collect();
        handles.into_iter().map(|handle| handle.join().unwrap()).unzip()
    });
    let elapsed = *ended.iter().max().unwrap() - *began.iter().min().unwrap();
    let together = ended.iter().min().unwrap().saturating_duration_since(*began.iter().max().unwrap());
    // Threads that took turns did not contend, so such a round must not be the best one.
    Sample { operations: threads * CALLS, elapsed: if together >= elapsed / 2 { elapsed } else { Duration::MAX } }
}

fn tries(threads: u64, granted: impl Fn() -> bool + Sync) -> Sample {
    on_threads(threads, |_| (0..CALLS).for_each(|_| assert!(granted())))
}

fn waits<F: Future>(
    threads: u64,
    acquire: impl Fn() -> F + Sync,
    granted: impl Fn(F::Output) -> bool + Sync,
) -> Sample {
    on_threads(threads, |_| {
        block_on(async {
            for _ in 0..CALLS {
                assert!(granted(acquire().await));
            }
        });
    })
}

fn free_tokens() {
    let mut table = Table::new("Shared bucket: taking a free token");
    let (fast, tokio, smol) =
        (plentiful(QuantaClock::new(TokioClock::new())), plentiful(TokioClock::new()), plentiful(SmolClock::new()));
    let on_quanta = governor::RateLimiter::direct(per_second(PLENTY, PLENTY));
    let on_instant = governor::RateLimiter::direct_with_clock(per_second(PLENTY, PLENTY), MonotonicClock);
    let leaky = leaky_bucket::RateLimiter::builder().initial(1 << 40).max(1 << 40).build();
    for threads in [1, 2] {
        table.row(
            &format!("try_acquire, quanta, {threads} thread(s)"),
            &mut [
                ("paceline", &mut || tries(threads, || fast.try_acquire(1).is_ok())),
                ("governor", &mut || tries(threads, || on_quanta.check().is_ok())),
            ],
        );
        table.row(
            &format!("acquire, quanta, {threads} thread(s)"),
            &mut [
                ("paceline", &mut || waits(threads, || fast.acquire(1), |got| got.is_ok())),
                ("governor", &mut || waits(threads, || on_quanta.until_ready(), |()| true)),
            ],
        );
        table.row(
            &format!("try_acquire, std Instant, {threads} thread(s)"),
            &mut [
                ("paceline", &mut || tries(threads, || smol.try_acquire(1).is_ok())),
                ("governor", &mut || tries(threads, || on_instant.check().is_ok())),
            ],
        );
        table.row(
            &format!("acquire, std Instant, {threads} thread(s)"),
            &mut [
                ("paceline", &mut || waits(threads, || smol.acquire(1), |got| got.is_ok())),
                ("governor", &mut || waits(threads, || on_instant.until_ready(), |()| true)),
            ],
        );
        table.row(
            &format!("try_acquire, tokio Instant, {threads} thread(s)"),
            &mut [
                ("paceline", &mut || tries(threads, || tokio.try_acquire(1).is_ok())),
                ("leaky-bucket", &mut || tries(threads, || leaky.try_acquire(1))),
            ],
        );
        table.row(
            &format!("acquire, tokio Instant, {threads} thread(s)"),
            &mut [
                ("paceline", &mut || waits(threads, || tokio.acquire(1), |got| got.is_ok())),
                ("leaky-bucket", &mut || waits(threads, || leaky.acquire(1), |()| true)),
            ],
        );
    }
}

/// Governor has no strict window and takes nothing atomically from two limiters, so it stands in as the nearest thing.
fn other_limiters() {
    let mut table = Table::new("Other limiters: taking a free token, on quanta");
    let clock = || QuantaClock::new(TokioClock::new());
    let governor = || governor::RateLimiter::direct(per_second(PLENTY, PLENTY));
    let (bucket, first, second) = (plentiful(clock()), governor(), governor());
    let items = || stream::iter(0..black_box(CALLS));
    table.row(
        "rate_limit",
        &mut [
            ("paceline", &mut || time(CALLS, || block_on(items().rate_limit(&bucket).count()))),
            ("governor", &mut || time(CALLS, || block_on(items().ratelimit_stream(&first).count()))),
        ],
    );

    let plenty = Rate::new(PLENTY.into(), Duration::from_micros(100));
    let (window, inline) =
        (StrictWindow::new(plenty, clock()), InlineWindow::<_, 64>::new(Rate::per_second(PLENTY.into()), clock()));
    let one_bucket = &mut || tries(1, || first.check().is_ok());
    table.row(
        "StrictWindow",
        &mut [("paceline", &mut || tries(1, || window.try_acquire(1).is_ok())), ("governor's bucket", one_bucket)],
    );
    table.row(
        "InlineWindow",
        &mut [("paceline", &mut || tries(1, || inline.try_acquire(1).is_ok())), ("governor's bucket", one_bucket)],
    );

    let both =
        MultiLimiter::new([(); 2].map(|()| Rule::bucket(Rate::per_second(PLENTY.into()), PLENTY.into())), clock());
    table.row(
        "MultiLimiter of two buckets",
        &mut [
            ("paceline", &mut || tries(1, || both.try_acquire([1, 1]).is_ok())),
            ("two of governor's", &mut || tries(1, || first.check().is_ok() && second.check().is_ok())),
        ],
    );

    let few = InlineKeyedBuckets::<u64, _, 8>::new(|_| Quota::new(Rate::per_second(1), PLENTY.into()), clock());
    let theirs = governor::RateLimiter::keyed(per_second(1, PLENTY));
    table.row(
        "InlineKeyedBuckets, 8 keys",
        &mut [
            ("paceline", &mut || keyed_tries(1, 8, |key| few.try_acquire(key, 1).is_ok())),
            ("governor", &mut || keyed_tries(1, 8, |key| theirs.check_key(key).is_ok())),
        ],
    );
}

/// Time stands still for both, since moving governor's fake clock would cost it an atomic of its own.
fn unshared() {
    let mut ours = BucketState::new(Rate::per_second(1_000), PLENTY.into());
    let theirs = governor::RateLimiter::direct_with_clock(per_second(1_000, PLENTY), FakeRelativeClock::default());
    let mut take = || black_box(&mut ours).try_acquire(black_box(1), black_box(Instant::ZERO)).is_ok();
    let mut ours = || time(CALLS / 10, || (0..CALLS / 10).for_each(|_| assert!(take())));
    let mut theirs = || time(CALLS / 10, || (0..CALLS / 10).for_each(|_| assert!(black_box(&theirs).check().is_ok())));
    Table::new("Unshared bucket: taking a free token")
        .row("time passed in", &mut [("paceline", &mut ours), ("governor", &mut theirs)]);
}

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

fn waiters() {
    let mut table = Table::new("1,000 waiters: processor time for a grant");
    for rate in [2_000_u32, 20_000] {
        // Every contender may hold a millisecond's tokens, which is the tick of tokio's timers.
        let burst = rate / 1_000;
        let mut ours = || {
            let bucket = TokenBucket::empty(Rate::per_second(rate.into()), burst.into(), TokioClock::new());
            crowd(bucket, |bucket| async move { bucket.acquire(1).await.unwrap() })
        };
        let mut governor = || {
            let limiter = governor::RateLimiter::direct(per_second(rate, burst));
            crowd(limiter, |limiter| async move { limiter.until_ready().await })
        };
        let mut leaky = || {
            let (tokens, tick) = (burst as usize, Duration::from_millis(1));
            let limiter = leaky_bucket::RateLimiter::builder().max(tokens).refill(tokens).interval(tick).build();
            crowd(limiter, |limiter| async move { limiter.acquire(1).await })
        };
        table.row(
            &format!("{rate} a second"),
            &mut [("paceline", &mut ours), ("governor", &mut governor), ("leaky-bucket", &mut leaky)],
        );
    }
}

/// Slack is what keeps this at 100,000 ns on timers that tick once a millisecond.
fn fine_rate() {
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

fn cancelling() {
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
    }
}

/// Each thread asks for keys at random. The tokens come back so slowly that every key stays stored.
fn keyed_tries(threads: u64, keys: u64, granted: impl Fn(&u64) -> bool + Sync) -> Sample {
    let seed = fastrand::u64(..1 << 60);
    on_threads(threads, |thread| {
        let mut rng = fastrand::Rng::with_seed(seed + thread);
        (0..CALLS).for_each(|_| assert!(granted(&rng.u64(..keys))));
    })
}

fn keyed() {
    const BURST: u32 = 4_000_000;
    const QUOTA: Quota = Quota::new(Rate::per_second(1), BURST as u64);
    let mut table = Table::new("Keyed buckets: taking a free token, on quanta");
    for keys in [100, 1_000_000] {
        let ours = std::sync::LazyLock::new(|| {
            let ours = KeyedBuckets::new(2_000_000, |_| QUOTA, QuantaClock::new(TokioClock::new()));
            (0..keys).for_each(|key| ours.try_acquire(&key, 600).unwrap());
            ours
        });
        let theirs = std::sync::LazyLock::new(|| {
            let theirs = governor::RateLimiter::keyed(per_second(1, BURST));
            (0..keys).for_each(|key| theirs.check_key_n(&key, NonZeroU32::new(600).unwrap()).unwrap().unwrap());
            theirs
        });
        for threads in [1, 2] {
            table.row(
                &format!("{keys} keys, {threads} thread(s)"),
                &mut [
                    ("paceline", &mut || keyed_tries(threads, keys, |key| ours.try_acquire(key, 1).is_ok())),
                    ("governor", &mut || keyed_tries(threads, keys, |key| theirs.check_key(key).is_ok())),
                ],
            );
        }
    }
}
