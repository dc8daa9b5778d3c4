//! Wakers that outlive their map, and waiters that are forgotten or dropped at a bad moment.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{mem, thread};

use futures_util::StreamExt;
use mutex_traits::{ConstInit, ScopedRawMutex};
use paceline::prelude::*;
use paceline::sim::Sim;
use paceline::{Inline, KeyedBuckets, Limit, Pool, Quota, Rate, Storage, TokenBucket};

use crate::fuse::{Call, enter, panic_in_each, survives, with_hook};
use crate::task::Task;

/// Enough for three pages of wakers.
const JOBS: usize = 130;

/// Starts a map of jobs that never end, lets `dispose` have it, and gives the jobs' wakers.
fn wakers_of(limit: impl Storage, task: &Task, dispose: fn(Pin<Box<dyn Future<Output = usize> + '_>>)) -> Vec<Waker> {
    let wakers = RefCell::new(vec![None; JOBS]);
    let job = |id: usize| {
        let wakers = &wakers;
        poll_fn(move |cx| {
            wakers.borrow_mut()[id] = Some(cx.waker().clone());
            Poll::<()>::Pending
        })
    };
    let mut map = Box::pin((0..JOBS).parallel_map(limit, job).count());
    while task.poll(map.as_mut()).is_pending() && task.is_woken() {}
    dispose(map);
    wakers.take().into_iter().map(Option::unwrap).collect()
}

fn use_up_on_two_threads(wakers: Vec<Waker>) {
    let copies = wakers.clone();
    let other = thread::spawn(|| copies.into_iter().rev().for_each(Waker::wake));
    wakers.into_iter().for_each(|waker| waker.wake_by_ref());
    other.join().unwrap();
}

#[test]
fn wakers_work_after_their_map_is_dropped_and_then_let_go_of_the_task() {
    let task = Task::default();
    use_up_on_two_threads(wakers_of(JOBS, &task, |map| drop(map)));
    use_up_on_two_threads(wakers_of(Limit::new(JOBS).share_task_waker(), &task, |map| drop(map)));
    use_up_on_two_threads(wakers_of(Inline::<JOBS>::new(), &task, |map| drop(map)));
    assert_eq!(task.live_wakers(), 0);
}

#[test]
fn wakers_of_a_forgotten_map_still_wake_its_task() {
    let task = Task::default();
    use_up_on_two_threads(wakers_of(JOBS, &task, |map| mem::forget(map)));
    assert_eq!((task.is_woken(), task.live_wakers()), (true, 1));
}

fn queue<F: Future>(task: &Task, future: F) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    assert!(task.poll(future.as_mut()).is_pending());
    future
}

#[test]
fn a_forgotten_waiter_delays_a_moved_bucket_by_its_own_share_at_most() {
    let sim = Sim::new();
    let bucket = TokenBucket::empty(Rate::per_second(1), 1, sim.clock());
    mem::forget(queue(&Task::default(), bucket.acquire(1)));
    let moved = Box::new(bucket);
    assert_eq!(sim.run(moved.acquire(1)), Ok(Ok(())));
    assert!(sim.elapsed() <= Duration::from_secs(2) + Duration::from_nanos(2), "{:?}", sim.elapsed());
    // The bucket is dropped with this one in line.
    mem::forget(queue(&Task::default(), moved.acquire(1)));
}

#[test]
fn keyed_buckets_outlive_the_key_of_a_forgotten_waiter() {
    let sim = Sim::new();
    let keyed = KeyedBuckets::new(2, |_: &str| Quota::new(Rate::per_second(1), 1), sim.clock());
    let key = String::from("host");
    keyed.try_acquire(&key, 1).unwrap();
    mem::forget(queue(&Task::default(), keyed.acquire(&key, 1)));
    drop(key);
    assert_eq!(sim.run(keyed.acquire("host", 1)), Ok(Ok(())));
}

#[test]
fn a_waker_may_drop_the_waiters_that_are_about_to_be_woken() {
    static POOL: Pool = Pool::new(3);
    let (held, tasks) = (POOL.try_acquire(3).unwrap(), [(); 3].map(|()| Task::default()));
    let waiters = Rc::new(Cell::new(Some(tasks.each_ref().map(|task| queue(task, POOL.acquire(1))))));
    with_hook(move |_| drop(waiters.take()), || drop(held));
    assert_eq!((POOL.running(), POOL.waiting()), (0, 0));
    assert_eq!(tasks.map(|task| task.live_wakers()), [0; 3]);
}

/// A caller's own lock, which may refuse by panicking, as one for thread mode does in an interrupt.
struct Fussy(RefCell<()>);

impl ConstInit for Fussy {
    const INIT: Self = Self(RefCell::new(()));
}

// SAFETY: it is not `Sync`, and the `RefCell` refuses a second holder.
unsafe impl ScopedRawMutex for Fussy {
    fn try_with_lock<R>(&self, section: impl FnOnce() -> R) -> Option<R> {
        let _held = self.0.try_borrow_mut().ok()?;
        Some(section())
    }

    fn with_lock<R>(&self, section: impl FnOnce() -> R) -> R {
        enter(Call::Closure);
        self.try_with_lock(section).unwrap()
    }

    fn is_locked(&self) -> bool {
        self.0.try_borrow_mut().is_err()
    }
}

#[test]
fn a_waiter_leaves_the_line_even_if_the_lock_panics_as_it_is_dropped() {
    let (pool, task) = (Pool::<Fussy>::with_lock(1), Task::default());
    let held = pool.try_acquire(1).unwrap();
    panic_in_each(&[Call::Closure], || {
        survives(|| drop(queue(&task, pool.idle())));
    });
    drop(held);
    assert!(!task.is_woken(), "the pool woke a waiter that was freed");
}

/// No wake orders the two threads here, so ThreadSanitizer sees whether the hand-over itself does.
#[test]
fn a_waiter_may_be_freed_the_moment_another_thread_grants_it() {
    let (pool, task) = (Pool::new(1), Task::default());
    for _ in 0..100 {
        let held = pool.try_acquire(1).unwrap();
        let mut waiter = queue(&task, pool.acquire(1));
        thread::scope(|scope| {
            scope.spawn(|| drop(held));
            while task.poll(waiter.as_mut()).is_pending() {
                thread::yield_now();
            }
            drop(waiter);
        });
    }
    assert_eq!((pool.running(), task.live_wakers()), (0, 0));
}
