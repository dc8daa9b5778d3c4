use std::rc::Rc;

use fastrand::Rng;
use futures_util::FutureExt;
use paceline::sim::Sim;
use paceline::{InlineWindow, Rate, StrictWindow, TryAcquireError};

use crate::{Dial, ends, frozen, ms, not_yet, waiter};

#[test]
fn both_forms_agree_with_a_list_of_every_grant() {
    for seed in 0..200 {
        let (mut rng, clock) = (Rng::with_seed(seed), Dial::default());
        let (limit, period) = (rng.u64(1..=16), rng.u64(1..60));
        let rate = Rate::new(limit, ms(period));
        let (heap, inline) = (StrictWindow::new(rate, &clock), InlineWindow::<_, 16>::new(rate, &clock));
        let (mut now, mut grants) = (0, Vec::new());
        for _ in 0..200 {
            now += rng.u64(..8);
            clock.set(ms(now));
            let cost = rng.u64(1..=limit).min(rng.u64(1..=limit));
            let used = |time| grants.iter().filter(|(at, _)| at + period > time).map(|(_, cost)| cost).sum::<u64>();
            assert_eq!(heap.available(), limit - used(now));
            let wait = (0..).find(|wait| used(now + wait) + cost <= limit).unwrap();
            let right = if wait == 0 { Ok(()) } else { not_yet(wait) };
            assert_eq!([heap.try_acquire(cost), inline.try_acquire(cost)], [right; 2], "seed {seed}");
            grants.extend(right.map(|()| (now, cost)));
        }
    }
}

#[test]
fn weights_wait_for_enough_to_expire() {
    let sim = Sim::new();
    let window = Rc::new(StrictWindow::new(Rate::per_second(10), sim.clock()));
    for cost in [3, 3, 4] {
        assert_eq!(window.try_acquire(cost), Ok(()));
        sim.run_for(ms(100));
    }
    assert_eq!(window.try_acquire(11), Err(TryAcquireError::TooLarge { asked: 11, most: 10 }));
    assert_eq!(ends(&sim, [5, 1, 6, 10].map(|cost| waiter(&sim, &window, cost))), [1100, 1100, 2100, 3100]);
}

#[test]
fn a_call_in_flight_counts_however_long_it_takes() {
    let sim = Sim::new();
    let window = Rc::new(StrictWindow::new(Rate::per_second(2), sim.clock()));
    let call = window.try_begin(2).unwrap();
    drop(frozen(window.begin(1)));
    let next = waiter(&sim, &window, 2);
    sim.run_for(ms(60_500));
    assert_eq!(window.available(), 0);
    drop(call);
    assert_eq!(ends(&sim, [next]), [61_500]);
}

#[test]
fn a_refund_frees_the_oldest_tokens_and_a_charge_counts_from_now() {
    let clock = Dial::default();
    let window = StrictWindow::new(Rate::per_second(4), &clock);
    assert_eq!(window.try_acquire(2), Ok(()));
    clock.set(ms(400));
    window.charge(5);
    window.refund(1);
    assert_eq!(window.try_acquire(1), not_yet(1000));
    window.refund(3);
    assert_eq!((window.available(), window.try_acquire(2)), (1, not_yet(1000)));
    window.refund(u64::MAX);
    assert_eq!(window.available(), 4);
}

#[test]
fn a_clock_that_steps_back_frees_nothing_early() {
    let clock = Dial::default();
    let window = StrictWindow::new(Rate::per_second(2), &clock);
    for millis in [5000, 0] {
        clock.set(ms(millis));
        assert_eq!(window.try_acquire(1), Ok(()));
    }
    clock.set(ms(5999));
    assert_eq!(window.try_acquire(1), not_yet(1));
}

#[test]
fn a_full_log_counts_its_newest_tokens_until_the_next_ones_expire() {
    let clock = Dial::default();
    let window = InlineWindow::<_, 1>::new(Rate::per_second(2), &clock);
    for millis in [0, 400] {
        clock.set(ms(millis));
        assert_eq!(window.try_acquire(1), Ok(()));
    }
    for (millis, free) in [(1399, 0), (1400, 2)] {
        clock.set(ms(millis));
        assert_eq!(window.available(), free);
    }
}

#[test]
fn after_the_clock_steps_back_periods_count_from_the_latest_time_seen() {
    let clock = Dial::default();
    let window = StrictWindow::new(Rate::per_second(1), &clock);
    assert_eq!(window.try_acquire(1), Ok(()));
    let first = frozen(window.acquire(1));
    clock.set(ms(5000));
    assert_eq!(window.available(), 1);
    clock.set(ms(500));
    assert_eq!(window.try_acquire(1), not_yet(5500));
    assert_eq!(first.now_or_never(), Some(Ok(())));
}
