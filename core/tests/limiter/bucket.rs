//! What the shared bucket offers beside waiting in line.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use paceline::sim::{Sim, SimClock};
use paceline::{AcquireError, Clock, Instant, Rate, RateError, TokenBucket, TryAcquireError};

use crate::{Dial, ends, frozen, ms, not_yet, waiter};

/// A drained bucket of one token a second.
pub fn drained(sim: &Sim, burst: u64) -> Rc<TokenBucket<SimClock>> {
    Rc::new(TokenBucket::empty(Rate::per_second(1), burst, sim.clock()))
}

#[test]
fn a_refund_brings_waiters_forward_and_a_charge_puts_them_back() {
    let sim = Sim::new();
    let bucket = drained(&sim, 5);
    let waiters = [2, 1, 1, 1].map(|cost| waiter(&sim, &bucket, cost));
    sim.run_for(ms(500));
    bucket.refund(3);
    sim.run_for(ms(700));
    bucket.charge(10);
    assert_eq!(ends(&sim, waiters), [500, 500, 1000, 12_000]);
}

#[test]
fn a_refund_never_overfills() {
    let bucket = TokenBucket::new(Rate::per_second(1), 3, Dial::default());
    assert_eq!(bucket.try_acquire(1), Ok(()));
    bucket.refund(u64::MAX);
    assert_eq!((bucket.try_acquire(3), bucket.try_acquire(1)), (Ok(()), not_yet(1000)));
}

#[test]
fn a_change_of_rate_reaches_the_whole_line() {
    for (rate, right) in
        [(Rate::per_second(10), [100, 200, 300, 400]), (Rate::per_minute(6), [10_000, 20_000, 30_000, 40_000])]
    {
        let sim = Sim::new();
        let bucket = drained(&sim, 1);
        let waiters = [(); 4].map(|()| waiter(&sim, &bucket, 1));
        bucket.set_rate(rate);
        assert_eq!(ends(&sim, waiters), right);
    }
}

#[test]
fn a_waiter_that_no_longer_fits_is_refused() {
    let sim = Sim::new();
    let bucket = drained(&sim, 9);
    let large = sim.spawn({
        let bucket = bucket.clone();
        async move { bucket.acquire(9).await }
    });
    let small = waiter(&sim, &bucket, 2);
    bucket.set_burst(2);
    assert_eq!((sim.run(large), sim.elapsed()), (Ok(Err(AcquireError::TooLarge { asked: 9, most: 2 })), ms(0)));
    assert_eq!(ends(&sim, [small]), [2000]);
}

#[test]
fn the_wait_in_a_refusal_counts_the_line_and_a_pause() {
    let sim = Sim::new();
    let bucket = drained(&sim, 3);
    let _waiters = [3, 2].map(|cost| waiter(&sim, &bucket, cost));
    assert_eq!(bucket.try_acquire(1), not_yet(6000));
    bucket.pause_for(ms(60_000));
    assert_eq!(bucket.try_acquire(1), not_yet(63_000));
    assert_eq!(sim.run(bucket.acquire(1).map(|_| sim.elapsed())), Ok(ms(63_000)));
}

#[test]
fn a_longest_wait_is_kept_to() {
    let sim = Sim::new();
    let bucket = drained(&sim, 1);
    let _ahead = waiter(&sim, &bucket, 1);
    assert_eq!(bucket.acquire_within(1, ms(1999)).now_or_never(), Some(not_yet(2000)));
    assert_eq!((sim.run(bucket.acquire_within(1, ms(2000))), sim.elapsed()), (Ok(Ok(())), ms(2000)));

    let accepted = frozen(bucket.acquire_within(1, ms(1500)));
    bucket.pause_for(ms(9000));
    assert_eq!((sim.run(accepted), sim.elapsed()), (Ok(not_yet(9000)), ms(2000)));
    assert_eq!(sim.run(bucket.acquire_within(1, Duration::MAX)), Ok(Ok(())));
}

#[test]
fn a_pause_and_a_close_reach_callers_who_take_no_lock() {
    let clock = Dial::default();
    let bucket = TokenBucket::new(Rate::per_second(1), 9, &clock);
    assert_eq!((bucket.try_acquire(1), bucket.try_acquire(1)), (Ok(()), Ok(())));
    bucket.pause_until(Instant::ZERO + ms(10));
    assert_eq!(bucket.try_acquire(1), not_yet(10));
    clock.set(ms(10));
    assert_eq!((bucket.try_acquire(1), bucket.try_acquire(1)), (Ok(()), Ok(())));
    assert!(!bucket.is_closed());
    bucket.close();
    assert_eq!((bucket.try_acquire(1), bucket.is_closed()), (Err(TryAcquireError::Closed), true));
    assert_eq!(bucket.acquire(1).now_or_never(), Some(Err(AcquireError::Closed)));
}

#[test]
fn after_the_first_grant_free_tokens_are_taken_without_the_line() {
    let clock = Dial::default();
    let bucket = TokenBucket::new(Rate::per_second(1), 3, &clock);
    assert_eq!((bucket.try_acquire(1), clock.line_visits.take()), (Ok(()), 1));
    assert_eq!((bucket.try_acquire(1), bucket.acquire(1).now_or_never()), (Ok(()), Some(Ok(()))));
    assert_eq!((clock.line_visits.take(), bucket.available()), (0, 0));
}

#[test]
fn after_the_first_refusal_others_are_given_without_the_line() {
    let clock = Dial::default();
    let bucket = TokenBucket::empty(Rate::per_second(3), 3, &clock);
    assert_eq!(bucket.try_acquire(3), not_yet(1000));
    clock.line_visits.take();
    clock.set(ms(100));
    let wait = Duration::from_nanos(233_333_334);
    assert_eq!((bucket.try_acquire(1), clock.line_visits.take()), (Err(TryAcquireError::NotYet(wait)), 0));
}

#[test]
fn slack_is_earned_only_by_waiting_and_does_not_keep() {
    let clock = Dial { slack: ms(2), ..Dial::default() };
    let bucket = TokenBucket::empty(Rate::per_second(10_000), 1, &clock);
    let free_now = || (0..).take_while(|_| bucket.try_acquire(1).is_ok()).count();
    clock.set(ms(100));
    assert_eq!(free_now(), 1);

    for (late, idle, right) in [(1, 0, 9), (50, 0, 20), (50, 2, 21), (50, 3, 1)] {
        let waiter = frozen(bucket.acquire(1));
        clock.now.set(clock.now() + ms(late));
        assert_eq!(waiter.now_or_never(), Some(Ok(())));
        clock.now.set(clock.now() + ms(idle));
        assert_eq!(free_now(), right);
    }
}

/// Time that a test moves by hand, from any thread.
struct Shared(AtomicU64);

impl Clock for Shared {
    type Sleep = std::future::Pending<()>;

    fn now(&self) -> Instant {
        Instant::from_nanos(self.0.load(Ordering::SeqCst))
    }

    fn sleep_until(&self, _: Instant) -> Self::Sleep {
        std::future::pending()
    }
}

#[test]
fn threads_get_each_token_once_while_the_rate_changes() {
    static BUCKET: TokenBucket<Shared> = TokenBucket::new(Rate::per_second(1), 100_000, Shared(AtomicU64::new(0)));
    let granted: usize = std::thread::scope(|scope| {
        let take_all = || (0..).take_while(|_| BUCKET.try_acquire(1).is_ok()).count();
        let takers = [(); 3].map(|()| scope.spawn(take_all));
        (1..2000).for_each(|tokens| BUCKET.set_rate(Rate::per_second(tokens)));
        takers.into_iter().map(|taker| taker.join().unwrap()).sum()
    });
    assert_eq!(granted, 100_000);
}

#[test]
fn a_zero_burst_is_refused() {
    let rate = Rate::per_second(1);
    assert_eq!(TokenBucket::try_new(rate, 0, Dial::default()).unwrap_err(), RateError::ZeroBurst);
    assert_eq!(TokenBucket::new(rate, 1, Dial::default()).try_set_burst(0), Err(RateError::ZeroBurst));
    let panic = std::panic::catch_unwind(|| TokenBucket::new(rate, 0, Dial::default())).unwrap_err();
    assert_eq!(panic.downcast_ref::<&str>(), Some(&&*RateError::ZeroBurst.to_string()));
}
