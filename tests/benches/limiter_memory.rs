//! Bytes for each key beside governor, and a check that a bucket allocates nothing.

use std::num::NonZeroU32;
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use futures_util::future::join3;
use paceline::{Clock, InlineWindow, KeyedBuckets, Limiter, Quota, Rate, TokenBucket};
use paceline_tokio::TokioClock;

/// The heap that `build` leaves in use, for each of `keys`.
fn bytes_each<T>(keys: u64, build: impl FnOnce() -> T) -> f64 {
    let mut built = None;
    allocation_counter::measure(|| built = Some(build())).bytes_current as f64 / keys as f64
}

fn keyed() {
    println!("\n### Keyed buckets: heap bytes for each `u64` key\n\n| Case | paceline | governor |\n|---|---:|---:|");
    let hour = Duration::from_secs(3600);
    for (keys, per_hour) in [(100, 10), (1_000_000, 10), (1_000_000, 7), (100_000, 9_973)] {
        let burst = NonZeroU32::new(per_hour).unwrap();
        let ours = bytes_each(keys, || {
            let quota = Quota::new(Rate::new(per_hour.into(), hour), per_hour.into());
            let ours = KeyedBuckets::new(2_000_000, move |_| quota, TokioClock::new());
            (0..keys).for_each(|key| ours.try_acquire(&key, u64::from(per_hour) / 2).unwrap());
            assert_eq!(ours.keys() as u64, keys);
            ours
        });
        let theirs = bytes_each(keys, || {
            let theirs = governor::RateLimiter::keyed(governor::Quota::per_hour(burst));
            (0..keys).for_each(|key| theirs.check_key(&key).unwrap());
            theirs
        });
        println!("| {keys} keys, {per_hour} an hour | {ours:.1} | {theirs:.1} |");
    }
}

/// A clock that moves on at each reading, and whose timers leave it to the caller to poll again.
#[derive(Default)]
struct Ticking(std::cell::Cell<paceline::Instant>);

impl Clock for Ticking {
    type Sleep = std::future::Pending<()>;

    fn now(&self) -> paceline::Instant {
        self.0.replace(self.0.get() + Duration::from_millis(1))
    }

    fn sleep_until(&self, _: paceline::Instant) -> Self::Sleep {
        std::future::pending()
    }
}

fn count(label: &str, limiter: impl Limiter) {
    let turns = async || {
        for _ in 0..100 {
            assert!(limiter.acquire(1).await.is_ok());
        }
    };
    let mut work = pin!(join3(turns(), turns(), turns()));
    let context = &mut Context::from_waker(Waker::noop());
    let counted = allocation_counter::measure(|| while work.as_mut().poll(context).is_pending() {});
    println!("| {label} | {} |", counted.count_total);
    assert_eq!(counted.count_total, 0, "{label} allocates");
}

fn main() {
    println!("\n### Limiters: allocations, with and without waiting\n\n| Case | Allocations |\n|---|---:|");
    count("bucket", TokenBucket::new(Rate::per_second(10), 10, Ticking::default()));
    count("inline window", InlineWindow::<_, 10>::new(Rate::per_second(10), Ticking::default()));
    keyed();
}
