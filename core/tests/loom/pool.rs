//! Release against cancel against resize, on both the shortcut and the wait list.

use futures_util::FutureExt;
use loom::cell::UnsafeCell;
use paceline::{AcquireError, Pool};

use crate::{Task, block_on, model, race};

/// A pool of one slot, and a cell on which loom reports any access that the slot does not order.
struct OneSlot {
    pool: Pool,
    guarded: UnsafeCell<()>,
}

impl OneSlot {
    fn new() -> Self {
        Self { pool: Pool::new(1), guarded: UnsafeCell::new(()) }
    }

    fn work(&self) {
        block_on(self.pool.run(async { self.guarded.with_mut(|_| ()) })).unwrap();
    }
}

#[track_caller]
fn assert_empty(pool: &Pool) {
    assert_eq!((pool.running(), pool.waiting()), (0, 0));
}

#[test]
fn one_slot_excludes_and_loses_no_wake() {
    model(|threads| {
        let slot = OneSlot::new();
        race!(threads; slot.work(), slot.work(), slot.work());
        assert_empty(&slot.pool);
    });
}

#[test]
fn a_cancel_that_races_a_grant_strands_nobody() {
    model(|threads| {
        let slot = OneSlot::new();
        race!(threads; slot.work(), drop(slot.pool.acquire(1).now_or_never()), slot.work());
        assert_empty(&slot.pool);
    });
}

#[test]
fn a_refusal_that_races_a_new_limit_is_right_for_one_of_the_two() {
    model(|threads| {
        let pool = Pool::new(1);
        let ask = || assert!(!matches!(pool.try_acquire(2), Err(paceline::TryAcquireError::NotYet(()))));
        race!(threads; ask(), pool.set_limit(2));
    });
}

#[test]
fn an_idle_waiter_is_told() {
    model(|threads| {
        let slot = OneSlot::new();
        race!(threads; slot.work(), slot.work(), block_on(slot.pool.idle()));
        assert_empty(&slot.pool);
    });
}

#[test]
fn closing_answers_everyone() {
    model(|threads| {
        let pool = Pool::new(1);
        let _held = pool.try_acquire(1).unwrap();
        let wait = || assert_eq!(block_on(pool.acquire(1)).unwrap_err(), AcquireError::Closed);
        race!(threads; wait(), wait(), pool.close());
    });
}

#[test]
fn a_limit_that_changes_loses_no_slot() {
    model(|threads| {
        let pool = Pool::new(1);
        let hold = || drop(block_on(pool.acquire(1)).unwrap());
        race!(threads; hold(), hold(), [2, 1].into_iter().for_each(|limit| pool.set_limit(limit)));
        assert_empty(&pool);
    });
}

#[test]
fn release_cancel_and_resize_at_once_serve_the_next_in_line() {
    for new_limit in [1, 3] {
        model(move |threads| {
            let (pool, task) = (Pool::new(2), Task::new());
            let held = pool.try_acquire(2).unwrap();
            let heavy = Task::new().queue(pool.acquire(2));
            let light = task.queue(pool.acquire(1));
            let cancel_and_wait = || (drop(heavy), drop(task.resume(light).unwrap())).1;
            race!(threads; cancel_and_wait(), drop(held), pool.set_limit(new_limit));
            assert_empty(&pool);
            assert!(pool.try_acquire(new_limit).is_ok());
        });
    }
}

#[test]
fn a_newcomer_cannot_take_a_slot_on_its_way_to_a_waiter() {
    model(|threads| {
        let (pool, task) = (Pool::new(2), Task::new());
        let held = pool.try_acquire(2).unwrap();
        let waiter = task.queue(pool.acquire(2));
        race!(threads; Some(task.resume(waiter).unwrap()), (drop(held), None).1, {
            assert!(pool.try_acquire(1).is_err());
            None
        });
    });
}

#[test]
fn a_grant_follows_a_waiter_to_another_task() {
    model(|threads| {
        let pool = Pool::new(1);
        let held = pool.try_acquire(1).unwrap();
        let waiter = Task::new().queue(pool.acquire(1));
        race!(threads; drop(block_on(waiter).unwrap()), drop(held));
        assert_empty(&pool);
    });
}
