//! Every interleaving of a few threads on one pool.
//!
//! `RUSTFLAGS='--cfg paceline_loom' cargo test --release -p paceline --test pool_loom`

#![cfg(paceline_loom)]

use futures_util::FutureExt;
use loom::cell::UnsafeCell;
use loom::future::block_on;
use loom::sync::Arc;
use loom::thread;
use paceline::{AcquireError, Pool};

/// A pool of one slot, and a cell on which loom reports any access that the slot does not order.
struct Shared {
    pool: Pool,
    guarded: UnsafeCell<()>,
}

impl Shared {
    fn work(&self) -> Result<(), AcquireError> {
        block_on(self.pool.run(async { self.guarded.with_mut(|_| ()) }))
    }
}

/// Runs each role on a thread of its own, and checks that the pool ends up empty.
fn race(roles: &'static [fn(&Shared)]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(3);
    model.check(move || {
        let shared = Arc::new(Shared { pool: Pool::new(1), guarded: UnsafeCell::new(()) });
        let spawn = |&role: &fn(&Shared)| {
            let shared = shared.clone();
            thread::spawn(move || role(&shared))
        };
        let others = Vec::from_iter(roles[1..].iter().map(spawn));
        roles[0](&shared);
        others.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!((shared.pool.running(), shared.pool.waiting()), (0, 0));
    });
}

fn work(shared: &Shared) {
    shared.work().unwrap();
}

#[test]
fn one_slot_excludes_and_loses_no_wake() {
    race(&[work, work, work]);
}

#[test]
fn a_cancel_that_races_a_grant_strands_nobody() {
    race(&[work, |shared| drop(shared.pool.acquire(1).now_or_never()), work]);
}

#[test]
fn closing_answers_everyone() {
    race(&[|shared| _ = shared.work(), |shared| _ = shared.work(), |shared| shared.pool.close()]);
}

#[test]
fn an_idle_waiter_is_told() {
    race(&[work, work, |shared| block_on(shared.pool.idle())]);
}

#[test]
fn a_limit_that_changes_loses_no_slot() {
    fn hold(shared: &Shared) {
        drop(block_on(shared.pool.acquire(1)).unwrap());
    }
    race(&[hold, hold, |shared| [2, 1].into_iter().for_each(|limit| shared.pool.set_limit(limit))]);
}
