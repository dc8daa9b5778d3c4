//! Fairness, and waiters that are late, cancelled or no longer polled.

use std::time::Duration;

use futures_util::FutureExt;
use paceline::sim::{Sim, SimClock};
use paceline::{
    InlineKeyedBuckets, InlineWindow, KeyedBuckets, MultiLimiter, Quota, Rate, Rule, StrictWindow, TokenBucket,
    TryAcquireError,
};

use crate::bucket::drained;
use crate::{Dial, ends, frozen, ms, waiter};

#[test]
fn after_a_stall_one_goes_and_the_rest_follow_in_order() {
    for seed in 0..50 {
        let sim = Sim::with_seed(seed);
        let bucket = drained(&sim, 1);
        let waiters = [(); 10].map(|()| waiter(&sim, &bucket, 1));
        sim.jump(ms(10_000));
        assert_eq!(ends(&sim, waiters), Vec::from_iter((10..20).map(|second| second * 1000)), "seed {seed}");
    }
}

#[test]
fn nobody_barges_past_a_waiter() {
    let sim = Sim::new();
    let bucket = drained(&sim, 5);
    let large = waiter(&sim, &bucket, 5);
    sim.run_for(ms(4000));
    assert!(bucket.try_acquire(1).is_err());
    sim.jump(ms(60_000));
    assert!(bucket.try_acquire(1).is_err());
    assert_eq!(bucket.acquire(1).now_or_never(), None);
    assert_eq!(ends(&sim, [large]), [64_000]);
}

#[test]
fn frozen_waiters_delay_the_others_by_their_own_share() {
    for count in [1, 2, 50] {
        let sim = Sim::new();
        let bucket = drained(&sim, 1);
        let _frozen: Vec<_> = (0..count).map(|_| frozen(bucket.acquire(1))).collect();
        let waiters = [(); 3].map(|()| waiter(&sim, &bucket, 1));
        assert_eq!(ends(&sim, waiters), [1, 2, 3].map(|place| (count + place) * 1000));
    }
}

#[test]
fn cancelled_waiters_cost_nothing_around_a_frozen_one() {
    let sim = Sim::new();
    let bucket = drained(&sim, 1);
    let first = waiter(&sim, &bucket, 1);
    let before = [(); 20].map(|()| frozen(bucket.acquire(1)));
    let _frozen = frozen(bucket.acquire(1));
    let after = [(); 20].map(|()| frozen(bucket.acquire(1)));
    let last = waiter(&sim, &bucket, 1);
    drop((after, before));
    assert_eq!(ends(&sim, [first, last]), [1000, 3000]);
}

#[test]
fn frozen_waiters_do_not_shut_out_callers_who_never_wait() {
    let sim = Sim::new();
    let bucket = drained(&sim, 1);
    let _frozen = [(); 3].map(|()| frozen(bucket.acquire(1)));
    sim.run_for(ms(3000));
    let Err(TryAcquireError::NotYet(wait)) = bucket.try_acquire(1) else { panic!("they may only be late") };
    sim.run_for(wait);
    assert_eq!((bucket.try_acquire(1), bucket.waiting()), (Ok(()), 0));
}

#[test]
fn a_waiter_that_is_not_polled_keeps_its_place_until_its_turn() {
    let sim = Sim::new();
    let bucket = drained(&sim, 1);
    let first = frozen(bucket.acquire(1));
    let second = waiter(&sim, &bucket, 1);
    bucket.pause_for(ms(10_000));
    sim.run_for(ms(9_999));
    assert_eq!((sim.run(first), sim.elapsed()), (Ok(Ok(())), ms(10_000)));
    assert_eq!(ends(&sim, [second]), [11_000]);
}

#[test]
fn a_waiter_that_was_passed_over_is_served_when_polled_again() {
    let sim = Sim::new();
    let bucket = drained(&sim, 1);
    let passed_over = frozen(bucket.acquire(1));
    let others = [(); 2].map(|()| waiter(&sim, &bucket, 1));
    sim.run_for(ms(2500));
    assert_eq!((sim.run(passed_over), sim.elapsed().as_millis()), (Ok(Ok(())), 4000));
    assert_eq!(ends(&sim, others), [2000, 3000]);
}

#[test]
fn a_frozen_waiter_whose_tokens_are_there_is_passed_over_after_the_clock_steps_back() {
    let clock = Dial::default();
    let bucket = TokenBucket::empty(Rate::per_second(1), 2, &clock);
    let (_first, mut second) = (frozen(bucket.acquire(1)), frozen(bucket.acquire(1)));
    clock.set(ms(2000));
    assert_eq!(bucket.available(), 2);
    let polls = [10, 11].map(|millis| (clock.set(ms(millis)), second.as_mut().now_or_never()).1);
    assert_eq!(polls, [None, Some(Ok(()))]);
}

#[test]
fn joining_counts_as_a_first_look_at_an_overdue_waiter() {
    let clock = Dial::default();
    let bucket = TokenBucket::empty(Rate::per_second(1), 2, &clock);
    let _first = frozen(bucket.acquire(1));
    clock.set(ms(2000));
    let second = frozen(bucket.acquire(1));
    clock.set(ms(2001));
    assert_eq!(second.now_or_never(), Some(Ok(())));
}

#[test]
fn a_waiter_that_is_due_looks_ever_less_often_while_the_line_moves() {
    let clock = Dial { slack: ms(1), ..Dial::default() };
    let bucket = TokenBucket::empty(Rate::per_second(1), 10, &clock);
    let line = [(); 9].map(|()| frozen(bucket.acquire(1)));
    let mut last = frozen(bucket.acquire(1));
    let pauses = line.map(|first| {
        let now = clock.last_timer.get();
        clock.now.set(now);
        assert_eq!(first.now_or_never(), Some(Ok(())));
        last.as_mut().now_or_never().map_or((clock.last_timer.get() - now).as_millis(), |_| 0)
    });
    assert_eq!(pauses, [1, 2, 4, 8, 16, 32, 64, 1, 0]);
}

#[test]
fn a_crowd_that_is_due_at_once_goes_in_order_with_few_polls() {
    let sim = Sim::with_seed(1);
    let window = std::rc::Rc::new(StrictWindow::new(Rate::per_second(500), sim.clock()));
    window.charge(500);
    let waiters: Vec<_> = (0..2000).map(|_| waiter(&sim, &window, 1)).collect();
    let polls = waiters.len() + std::iter::from_fn(|| sim.step().then_some(())).count();
    assert!(polls <= 4 * 2000, "{polls}");
    assert_eq!(ends(&sim, waiters), Vec::from_iter((0..2000).map(|index| (index / 500 + 1) * 1000)));
}

#[test]
fn limiters_and_their_futures_cross_threads() {
    fn shared<T: Send + Sync>(_: &T) {}
    let (rate, clock) = (Rate::per_second(1), Sim::new().clock());

    let bucket: TokenBucket<SimClock> = TokenBucket::new(rate, 1, clock.clone());
    shared(&(&bucket, bucket.acquire(1), bucket.acquire_within(1, Duration::MAX)));
    let (window, inline) = (StrictWindow::new(rate, &clock), InlineWindow::<_, 1>::new(rate, &clock));
    shared(&(window.begin(1), window.try_begin(1), inline.acquire(1)));
    shared(&MultiLimiter::new([Rule::window(rate)], &clock).acquire([1]));

    let quota = |_: &u8| Quota::new(Rate::per_second(1), 1);
    shared(&KeyedBuckets::new(1, quota, &clock).acquire(&0, 1));
    shared(&InlineKeyedBuckets::<_, _, 1>::new(quota, &clock).acquire(&0, 1));
}
