//! Works each piece hard, and prints its name after. `run measure` finds the longest critical section between names.

#![no_std]
#![no_main]

use core::time::Duration;

use cortex_m_semihosting::hio;
use embassy_sync::blocking_mutex::raw::PanicRawMutex;
use embassy_time::Timer;
use paceline::prelude::*;
use paceline::{DefaultLock, Inline, InlineWindow, Lock, Pool, Priority, Rate, TokenBucket};
use paceline_embassy::EmbassyClock;

const CLOCK: EmbassyClock = EmbassyClock::new();
const PLAIN: Rate = Rate::per_second(300);
/// A ratio that does not reduce, so that the credit for a large cost passes 64 bits.
const AWKWARD: Rate = Rate::new(10_800_000_000_001, Duration::from_secs(3_600));

/// Runs `N` callers at once, twice over. Every third loses patience, and `meddle` runs after each.
async fn crowd<const N: usize>(caller: impl AsyncFn(usize), meddle: impl Fn(usize)) {
    let patience = |id: usize| if id % 3 == 2 { Duration::from_millis(2) } else { Duration::MAX };
    let callers = (0..2 * N).parallel_map(Inline::<N>::new(), async |id| {
        let _ = CLOCK.timeout(patience(id), caller(id)).await;
        meddle(id);
    });
    callers.for_each(async |()| ()).await;
}

async fn pool<const N: usize>() {
    let pool = Pool::new(2);
    let caller = async |id: usize| {
        let _slots = pool.acquire(1 + id % 2).priority([Priority::Low, Priority::Normal, Priority::High][id % 3]).await;
        Timer::after_ticks(1).await;
    };
    crowd::<N>(caller, |id| match id {
        _ if id == N => pool.set_limit(N),
        _ if id == N + 3 => pool.close(),
        _ => drop(pool.try_acquire(1)),
    })
    .await;
}

/// Every cost is a multiple of `unit`, of which `rate` gives 300 a second.
async fn bucket<const N: usize, L: Lock>(rate: Rate, unit: u64) {
    let bucket = TokenBucket::<_, L>::with_lock(rate, 2 * unit, CLOCK);
    crowd::<N>(
        async |id| _ = bucket.acquire((1 + id as u64 % 2) * unit).await,
        |id| match id {
            1 => bucket.refund(unit),
            3 => bucket.charge(unit),
            _ if id == N + 3 => bucket.close(),
            _ => _ = bucket.try_acquire(unit),
        },
    )
    .await;
}

async fn new_rate() {
    let bucket = TokenBucket::new(Rate::per_second(300), 2, CLOCK);
    let _ = bucket.try_acquire(2);
    Timer::after_ticks(1).await;
    bucket.set_rate(Rate::new(1_000_003, Duration::from_secs(3_600)));
}

async fn window<const N: usize>() {
    let window = InlineWindow::<_, 8>::new(Rate::new(8, Duration::from_millis(10)), CLOCK);
    crowd::<N>(async |_| _ = window.acquire(1).await, |_| _ = window.try_acquire(1)).await;
}

bench::image!({
    // Opening and each line are one semihosting call.
    let mut console = hio::hstdout().unwrap();
    let mut name = |line: &str| console.write_all(line.as_bytes()).unwrap();
    crowd::<32>(async |_| Timer::after_ticks(1).await, drop).await;
    name("time driver and map\n");
    pool::<4>().await;
    name("pool, 4 callers\n");
    pool::<32>().await;
    name("pool, 32 callers\n");
    bucket::<4, DefaultLock>(PLAIN, 1).await;
    name("bucket, 4 callers\n");
    bucket::<32, DefaultLock>(PLAIN, 1).await;
    name("bucket, 32 callers\n");
    bucket::<4, DefaultLock>(AWKWARD, 10_000_000).await;
    name("bucket, 128-bit division\n");
    bucket::<4, PanicRawMutex>(PLAIN, 1).await;
    name("bucket, PanicRawMutex\n");
    new_rate().await;
    name("bucket, set_rate\n");
    window::<32>().await;
    name("window of 8, 32 callers\n");
    true
});
