//! The wait list under wakers and owners that misbehave.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

use paceline::Pool;

use crate::Probe;

#[test]
fn a_waker_that_panics_strands_nobody() {
    let pool = Pool::new(3);
    let held = pool.try_acquire(3).unwrap();
    let first = Probe::with_hook(pool.acquire(1), || panic!("the waker fails")).queued();
    let mut waiters = [first, Probe::new(pool.acquire(1)).queued(), Probe::new(pool.acquire(1)).queued()];
    assert!(catch_unwind(AssertUnwindSafe(|| drop(held))).is_err());
    assert_eq!(waiters.each_mut().map(|waiter| waiter.answer().is_ok()), [true; 3]);
    assert_eq!(pool.running(), 0);
}

#[test]
fn a_waker_may_use_the_pool_when_woken() {
    static POOL: Pool = Pool::new(1);
    let held = POOL.try_acquire(1).unwrap();
    let mut first = Probe::with_hook(POOL.acquire(1), || POOL.set_limit(2)).queued();
    let mut second = Probe::new(POOL.acquire(1)).queued();
    drop(held);
    assert!(second.answer().is_ok() && first.answer().is_ok());
}

#[test]
fn a_waker_may_use_the_pool_when_dropped() {
    let pool = Arc::new(Pool::new(2));
    let waiter_whose_waker_holds_a_slot = || {
        let permit = pool.try_acquire_owned(1).unwrap();
        Probe::with_hook(pool.acquire(2), move || assert_eq!(permit.weight(), 1)).queued()
    };

    let Probe { future, bell } = waiter_whose_waker_holds_a_slot();
    drop((bell, future));
    assert_eq!((pool.running(), pool.waiting()), (0, 0));

    // Moving to another task replaces the waker, whose permit is what the waiter lacks.
    let mut moved = waiter_whose_waker_holds_a_slot();
    moved.bell = Probe::new(async {}).bell;
    assert_eq!(moved.queued().answer().unwrap().weight(), 2);
}

#[test]
fn a_pool_can_move_and_drop_with_a_forgotten_waiter_in_line() {
    let pool = Pool::new(1);
    pool.pause();
    // Forgotten, but still pointed at, so that a leak checker lets them be.
    static FORGOTTEN: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());
    let waiters = Box::new([(); 2].map(|()| Probe::new(pool.acquire(1)).queued()));
    std::hint::black_box(&FORGOTTEN).store(Box::into_raw(waiters).cast(), Ordering::Relaxed);
    let moved = Box::new(pool);
    moved.resume();
    assert_eq!((moved.running(), moved.waiting()), (1, 1));
}
