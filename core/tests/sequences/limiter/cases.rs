//! Short sequences that random ones reach only rarely. Times are nanoseconds.

use std::task::Poll;
use std::time::Duration;

use paceline::{KeyedBuckets, Quota, Rate, StrictWindow, TokenBucket, TryAcquireError};

use super::clock::HandClock;
use crate::ledger::NEVER;
use crate::probe::Probe;

fn one_in(nanos: u64) -> Rate {
    Rate::new(1, Duration::from_nanos(nanos))
}

/// Fires one timer after another until `waiter` is ready, and counts the polls.
fn run<F: Future>(clock: &HandClock, waiter: &mut Probe<F>) -> (F::Output, usize) {
    let mut polls = 0;
    loop {
        while waiter.wakes() == 0 {
            assert_ne!(clock.next_firing(), NEVER);
            clock.set(clock.next_firing());
        }
        polls += 1;
        if let Poll::Ready(output) = waiter.poll_again() {
            return (output, polls);
        }
    }
}

#[test]
fn a_step_back_starts_no_busy_loop_behind_a_frozen_waiter() {
    let clock = &HandClock::new(0, 0);
    let bucket = TokenBucket::empty(one_in(10), 2, clock);
    let _frozen = Probe::new(bucket.acquire(1)).queued();
    clock.set(100_000);
    let mut waiter = Probe::new(bucket.acquire(1)).queued();
    clock.set(1_000);
    assert!(waiter.poll_again().is_pending());
    assert_eq!((run(clock, &mut waiter), clock.nanos()), ((Ok(()), 1), 1_001));
}

#[test]
fn a_stall_just_before_its_timer_fires_costs_no_waiter_its_place() {
    let clock = &HandClock::new(0, 10);
    let bucket = TokenBucket::empty(one_in(101), 1, clock);
    let mut first = Probe::new(bucket.acquire(1)).queued();
    clock.set(105);
    let mut second = Probe::new(bucket.acquire(1)).queued();
    clock.set(1_000);
    assert_eq!((second.poll_again(), first.poll_again()), (Poll::Pending, Poll::Ready(Ok(()))));
}

#[test]
fn a_waiter_far_back_is_refused_when_its_time_is_up() {
    let clock = &HandClock::new(0, 0);
    let window = StrictWindow::new(Rate::new(3, Duration::from_nanos(10)), clock);
    let _call = window.try_begin(3).unwrap();
    let mut ahead = [(); 2].map(|()| Probe::new(window.acquire(1)).queued());
    let mut last = Probe::new(window.acquire_within(1, Duration::from_nanos(300))).queued();
    while clock.nanos() < 300 {
        clock.set(clock.nanos() + 1);
        ahead.iter_mut().for_each(|waiter| assert!(waiter.poll_again().is_pending()));
        if last.wakes() > 0 && last.poll_again() == Poll::Ready(Err(TryAcquireError::NotYet(Duration::from_nanos(10))))
        {
            return;
        }
    }
    panic!("it still waits");
}

#[test]
fn a_turn_that_never_comes_is_not_granted_at_the_end_of_time() {
    let (clock, once) = (&HandClock::new(0, 0), Rate::new(1, Duration::MAX));
    let (bucket, window) = (TokenBucket::new(once, 1, clock), StrictWindow::new(once, clock));
    let keyed = KeyedBuckets::new(1, move |_: &u8| Quota::new(once, 1), clock);
    let take = || [bucket.try_acquire(1).is_ok(), window.try_acquire(1).is_ok(), keyed.try_acquire(&0, 1).is_ok()];
    assert_eq!(take(), [true; 3]);
    clock.set(NEVER);
    assert_eq!(take(), [false; 3]);
}

#[test]
fn a_waiter_is_not_overdue_for_the_time_that_the_one_ahead_held_it_up() {
    let clock = &HandClock::new(0, 0);
    let bucket = TokenBucket::empty(one_in(10), 3, clock);
    let [mut first, mut second] = [(); 2].map(|()| Probe::new(bucket.acquire(1)).queued());
    bucket.refund(3);
    clock.set(5);
    let mut third = Probe::new(bucket.acquire(1)).queued();
    clock.set(6);
    let granted = Poll::Ready(Ok(()));
    assert_eq!([first.poll(), third.poll(), second.poll(), third.poll()], [granted, Poll::Pending, granted, granted]);
}

#[test]
fn a_caller_who_finds_the_first_waiter_due_wakes_it_before_its_timer() {
    let clock = &HandClock::new(0, 10);
    let bucket = TokenBucket::empty(one_in(101), 1, clock);
    let mut first = Probe::new(bucket.acquire(1)).queued();
    clock.set(105);
    assert_eq!((first.wakes(), bucket.try_acquire(1).is_ok()), (0, false));
    assert_eq!(first.answer(), Ok(()));
}

#[test]
fn joining_just_as_the_first_waiter_is_due_costs_no_extra_poll() {
    let clock = &HandClock::new(0, 0);
    let bucket = TokenBucket::empty(one_in(10), 1, clock);
    let mut first = Probe::new(bucket.acquire(1)).queued();
    clock.set(10);
    let mut second = Probe::new(bucket.acquire(1)).queued();
    assert_eq!(first.poll(), Poll::Ready(Ok(())));
    assert_eq!((run(clock, &mut second), clock.nanos()), ((Ok(()), 1), 20));
}

#[test]
fn needless_polls_do_not_put_off_a_waiters_next_look() {
    let clock = &HandClock::new(0, 0);
    let bucket = TokenBucket::empty(one_in(10), 1, clock);
    let [_first, _second, mut third] = [(); 3].map(|()| Probe::new(bucket.acquire(1)).queued());
    (0..20).for_each(|_| assert!(third.poll().is_pending()));
    assert_eq!(run(clock, &mut third).0, Ok(()));
    assert_eq!(clock.nanos(), 31);
}

#[test]
fn a_look_from_before_a_step_back_costs_no_waiter_its_place() {
    let clock = &HandClock::new(0, 0);
    let window = StrictWindow::new(one_in(10), clock);
    window.pause_for(Duration::from_nanos(10));
    let mut first = Probe::new(window.acquire(1)).queued();
    clock.set(20);
    let mut second = Probe::new(window.acquire(1)).queued();
    clock.set(5);
    assert!(first.poll_again().is_pending());
    clock.set(1_000);
    assert_eq!((second.poll_again(), first.poll_again()), (Poll::Pending, Poll::Ready(Ok(()))));
}
