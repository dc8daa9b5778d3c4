//! Turns that come forward behind any number of waiters that are no longer polled.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use fastrand::Rng;
use paceline::sim::Sim;
use paceline::{BucketState, Clock, Instant, MultiLimiter, Rate, Rule, StrictWindow, TokenBucket, TryAcquireError};

use crate::bucket::drained;
use crate::probe::Probe;
use crate::seeds::for_each_seed;
use crate::{Dial, ends, frozen, ms, waiter};

#[test]
fn a_faster_rate_is_heard_behind_them() {
    let sim = Sim::new();
    let bucket = drained(&sim, 1);
    let _frozen = [(); 49].map(|()| frozen(bucket.acquire(1)));
    let last = waiter(&sim, &bucket, 1);
    bucket.set_rate(Rate::per_second(1000));
    assert_eq!(ends(&sim, [last]), [50]);
}

#[test]
fn the_end_of_a_rate_that_never_refills_is_heard_behind_them() {
    let sim = Sim::new();
    let bucket = Rc::new(TokenBucket::empty(Rate::new(1, Duration::MAX), 1, sim.clock()));
    let _frozen = [(); 9].map(|()| frozen(bucket.acquire(1)));
    let last = waiter(&sim, &bucket, 1);
    bucket.set_rate(Rate::per_second(1));
    assert_eq!(ends(&sim, [last]), [10_000]);
}

#[test]
fn a_cancel_is_heard_behind_them() {
    let sim = Sim::new();
    let bucket = drained(&sim, 1000);
    let _frozen = [(); 9].map(|()| frozen(bucket.acquire(1)));
    let large = frozen(bucket.acquire(1000));
    let last = waiter(&sim, &bucket, 1);
    drop(large);
    assert_eq!(ends(&sim, [last]), [10_000]);
}

#[test]
fn a_refund_is_heard_behind_them_on_every_kind_of_limiter() {
    let sim = Sim::new();
    let window = Rc::new(StrictWindow::new(Rate::per_minute(10), sim.clock()));
    let rules = [Rule::bucket(Rate::per_second(1000), 1000), Rule::bucket(Rate::per_minute(1), 10)];
    let (bucket, both) = (drained(&sim, 10), Rc::new(MultiLimiter::new(rules, sim.clock())));
    window.charge(10);
    both.charge([0, 10]);
    let _frozen =
        [(); 9].map(|()| (frozen(bucket.acquire(1)), frozen(window.acquire(1)), frozen(both.acquire([1, 1]))));
    let last = [waiter(&sim, &bucket, 1), waiter(&sim, &window, 1), waiter(&sim, &both, 1)];
    bucket.refund(10);
    window.refund(10);
    both.refund([0, 10]);
    assert_eq!(ends(&sim, last), [0, 0, 0]);
}

#[test]
fn a_newcomer_passes_them_all_at_its_turn_though_their_timers_are_late() {
    let sim = Sim::new();
    let bucket = drained(&sim, 1);
    let mut line = Vec::from_iter((0..200).map(|_| frozen(bucket.acquire(1))));
    line.drain(100..115);
    assert_eq!(ends(&sim, [waiter(&sim, &bucket, 1)]), [186_000]);
}

#[test]
fn one_that_was_woken_keeps_its_place_until_its_turn() {
    let sim = Sim::new();
    let bucket = drained(&sim, 10);
    let [cancelled, _stopped, woken] = [10, 1, 10].map(|cost| frozen(bucket.acquire(cost)));
    drop(cancelled);
    for _ in 0..9 {
        sim.run_for(ms(1000));
        assert!(bucket.try_acquire(1).is_err());
    }
    assert_eq!((bucket.waiting(), sim.run(woken), sim.elapsed()), (1, Ok(Ok(())), ms(10_000)));
}

#[test]
fn the_end_of_a_long_call_is_heard_behind_them() {
    let sim = Sim::new();
    let window = Rc::new(StrictWindow::new(Rate::per_second(3), sim.clock()));
    let call = window.try_begin(3).unwrap();
    let _frozen = [(); 2].map(|()| frozen(window.acquire(1)));
    let last = waiter(&sim, &window, 1);
    sim.run_for(ms(600_000));
    drop(call);
    assert_eq!(ends(&sim, [last]), [601_000]);
}

#[test]
fn a_waiter_that_cancels_behind_it_have_misled_is_told_its_place() {
    let clock = Dial::default();
    let bucket = TokenBucket::empty(Rate::per_second(1), 1, &clock);
    let _frozen = [(); 99].map(|()| frozen(bucket.acquire(1)));
    let mut last = Probe::new(bucket.acquire(1)).queued();
    let mut behind = Vec::from_iter((0..1000).map(|_| frozen(bucket.acquire(1))));
    behind.drain(900..999);
    assert_eq!((last.wakes(), last.poll(), last.wakes()), (0, Poll::Pending, 1));
    clock.set(ms(2000));
    bucket.pause_for(ms(1000));
    assert_eq!(
        (last.poll_again(), last.wakes(), clock.last_timer.get()),
        (Poll::Pending, 0, Instant::ZERO + ms(102_000))
    );
}

#[test]
fn a_waker_that_panics_does_not_keep_it_from_the_others() {
    let sim = Sim::new();
    let bucket = drained(&sim, 10);
    let _first = Probe::with_hook(bucket.acquire(1), || panic!("a waker")).queued();
    let others = [(); 9].map(|()| Probe::new(bucket.acquire(1)).queued());
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| bucket.refund(10))).is_err());
    assert_eq!(others.map(|other| other.wakes()), [1; 9]);
}

/// A caller that only sent the wakes back to the front could keep them from ever reaching the end.
#[test]
fn a_cancel_that_interrupts_the_wakes_sees_them_through() {
    let bucket = Arc::new(TokenBucket::empty(Rate::per_second(1), 10, Sim::new().clock()));
    let woken = Arc::new(AtomicUsize::new(0));
    let interrupt = {
        let (bucket, woken) = (bucket.clone(), woken.clone());
        move || {
            drop(frozen(bucket.acquire(1)));
            assert_eq!(woken.load(Relaxed), 7);
        }
    };
    let _front = (frozen(bucket.acquire(1)), Probe::with_hook(bucket.acquire(1), interrupt).queued());
    let count = |woken: Arc<AtomicUsize>| move || _ = woken.fetch_add(1, Relaxed);
    let _others = [(); 7].map(|()| Probe::with_hook(bucket.acquire(1), count(woken.clone())).queued());
    bucket.refund(8);
    assert_eq!(woken.load(Relaxed), 7);
}

/// The wakes of a line of 4,096, whose woken waiters are all polled after each cancel at the place that `choose` gives.
fn wakes_for_cancels(cancels: usize, choose: impl Fn(usize) -> usize) -> usize {
    let bucket = TokenBucket::empty(Rate::per_second(1), 1, Dial::default());
    let mut line = Vec::from_iter((0..4096).map(|_| Probe::new(bucket.acquire(1)).queued()));
    let mut wakes = 0;
    for _ in 0..cancels {
        line.remove(choose(line.len()));
        line.push(Probe::new(bucket.acquire(1)).queued());
        for woken in line.iter_mut().filter(|waiter| waiter.wakes() > 0) {
            assert!(woken.poll_again().is_pending());
            wakes += 1;
        }
    }
    wakes
}

#[test]
fn a_cancel_wakes_few_at_the_front_and_none_at_the_back() {
    assert_eq!(wakes_for_cancels(256, |_| 0), 3840);
    assert_eq!(wakes_for_cancels(256, |len| len - 2), 0);
}

#[test]
fn a_change_wakes_only_as_many_as_it_may_have_left_behind() {
    fn woken<F: Future>(acquire: impl Fn(u64) -> F, change: impl FnOnce()) -> usize {
        let line = Vec::from_iter((0..1000).map(|_| Probe::new(acquire(1)).queued()));
        change();
        line.iter().map(Probe::wakes).sum()
    }
    let bucket = TokenBucket::empty(Rate::per_second(100), 5000, Dial::default());
    assert_eq!(woken(|cost| bucket.acquire(cost), || drop(frozen(bucket.acquire(5000)))), 0);
    assert_eq!(woken(|cost| bucket.acquire(cost), || bucket.set_rate(Rate::per_second(50))), 0);
    // The last turn comes forward by 20 tokens.
    assert_eq!(woken(|cost| bucket.acquire(cost), || bucket.set_rate(Rate::per_second(51))), 60);

    let both = MultiLimiter::new([(); 2].map(|()| Rule::bucket(Rate::per_second(1), 1)), Dial::default());
    both.charge([0, 10]);
    assert_eq!(woken(|cost| both.acquire([0, cost]), || both.refund([0, 2])), 6);
}

/// Any waiter may stop at any time, so each must always be woken or have a timer that allows for that.
#[test]
fn no_timer_is_ever_later_than_the_shares_ahead_of_it_allow() {
    const BURST: u64 = 1 << 20;
    for_each_seed(60, |seed| {
        let (rng, clock) = (&mut Rng::with_seed(seed), Dial::default());
        let bucket = TokenBucket::empty(Rate::per_second(1), BURST, &clock);
        let mut shadow = BucketState::new(Rate::per_second(1), BURST);
        shadow.drain(Instant::ZERO);
        let (longest, heaviest, attention) = (rng.usize(3..120), 1 << rng.u32(..6), rng.u8(1..=4));
        let mut line = Vec::new();
        for _ in 0..500 {
            while line.len() < longest {
                let cost = rng.u64(1..=heaviest);
                if line.is_empty() && shadow.try_acquire(cost, clock.now()).is_ok() {
                    assert_eq!(bucket.try_acquire(cost), Ok(()));
                } else {
                    line.push((Probe::new(bucket.acquire(cost)).queued(), cost, clock.last_timer.get()));
                }
            }
            let (now, tokens, rate) = (clock.now(), rng.u64(..=heaviest), Rate::per_second(rng.u64(4..=9)));
            match rng.u8(..12) {
                0 => drop((bucket.refund(tokens), shadow.refund(tokens, now))),
                1 => drop((bucket.set_rate(rate), shadow.set_rate(rate, now))),
                2..=5 => drop(line.remove(rng.usize(..longest) >> rng.u32(..6))),
                _ => clock.now.set(turn(&shadow, line[0].1, now)),
            }
            while line.first().is_some_and(|&(_, cost, _)| shadow.try_acquire(cost, clock.now()).is_ok()) {
                assert_eq!(line.remove(0).0.poll(), Poll::Ready(Ok(())));
            }

            let (now, mut ahead) = (clock.now(), 0);
            for (place, (waiter, cost, timer)) in line.iter_mut().enumerate() {
                let latest = turn(&shadow, 2 * ahead + *cost, now) + Duration::from_micros(1);
                assert!(waiter.wakes() > 0 || *timer <= latest, "waiter {place} sleeps past {latest:?} to {timer:?}");
                if waiter.wakes() > 0 && rng.u8(..4) < attention {
                    clock.last_timer.set(*timer);
                    assert!(waiter.poll_again().is_pending());
                    *timer = clock.last_timer.get();
                }
                ahead += *cost;
            }
        }
    });
}

fn turn(bucket: &BucketState, tokens: u64, now: Instant) -> Instant {
    match bucket.clone().try_acquire(tokens, now) {
        Err(TryAcquireError::NotYet(wait)) => now + wait,
        _ => now,
    }
}

#[test]
fn a_line_whose_costs_overflow_comes_to_rest() {
    let bucket = TokenBucket::empty(Rate::per_second(1), u64::MAX, Dial::default());
    let mut line = [1 << 62, 1 << 62, (1 << 63) + 5].map(|cost| Probe::new(bucket.acquire(cost)).queued());
    for round in 0..6 {
        let woken = line.iter_mut().filter(|waiter| round == 0 || waiter.wakes() > 0);
        woken.for_each(|waiter| assert!(waiter.poll_again().is_pending()));
    }
    assert_eq!(line.iter().map(Probe::wakes).sum::<usize>(), 0);
}
