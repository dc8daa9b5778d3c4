//! The bucket, where nobody has to wait.

use std::hint::black_box;

use governor::clock::{Clock, FakeRelativeClock, MonotonicClock};
use paceline::{BucketState, Instant, Rate, TokenBucket};
use paceline_smol::SmolClock;
use paceline_tests::bench::{Table, time};
use paceline_tokio::TokioClock;

use crate::{CALLS, PLENTY, per_second, plentiful, quanta, tries, waits};

pub fn free_tokens() {
    let mut table = Table::new("Shared bucket: taking a free token");
    let (fast, tokio, smol) = (plentiful(quanta()), plentiful(TokioClock::new()), plentiful(SmolClock::new()));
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

pub fn refusals() {
    let mut table = Table::new("Shared bucket: a refusal, on quanta");
    let ours = TokenBucket::empty("7/h".parse().unwrap(), 1, quanta());
    let theirs = governor::RateLimiter::direct(governor::Quota::per_hour(7.try_into().unwrap()));
    while theirs.check().is_ok() {}
    for threads in [1, 2] {
        table.row(
            &format!("{threads} thread(s)"),
            &mut [
                ("paceline", &mut || tries(threads, || black_box(ours.try_acquire(1)).is_err())),
                ("governor", &mut || tries(threads, || black_box(theirs.check()).is_err())),
            ],
        );
    }
    // Our refusal holds the wait. Governor's holds a time, from which the caller works it out.
    let their_wait = || theirs.check().map_err(|refusal| refusal.wait_time_from(theirs.clock().now()));
    table.row(
        "with the wait, for Retry-After",
        &mut [
            ("paceline", &mut || tries(1, || black_box(ours.try_acquire(1)).is_err())),
            ("governor", &mut || tries(1, || black_box(their_wait()).is_err())),
        ],
    );
}

/// Time stands still for both, since moving governor's fake clock would cost it an atomic of its own.
pub fn unshared() {
    let mut ours = BucketState::new(Rate::per_second(1_000), PLENTY.into());
    let theirs = governor::RateLimiter::direct_with_clock(per_second(1_000, PLENTY), FakeRelativeClock::default());
    let mut take = || black_box(&mut ours).try_acquire(black_box(1), black_box(Instant::ZERO)).is_ok();
    let mut ours = || time(CALLS / 10, || (0..CALLS / 10).for_each(|_| assert!(take())));
    let mut theirs = || time(CALLS / 10, || (0..CALLS / 10).for_each(|_| assert!(black_box(&theirs).check().is_ok())));
    Table::new("Unshared bucket: taking a free token")
        .row("time passed in", &mut [("paceline", &mut ours), ("governor", &mut theirs)]);
}
