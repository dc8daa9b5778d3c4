//! The interleavings of a few threads on the real code, with every stale read that the memory orderings allow.
//!
//! `.ci/verify loom` runs these. A lost wake shows as a deadlock, and a missing ordering as a stale value or a
//! causality violation. `weakenings.txt` holds, for each model, a change to the library that makes it fail.

#![cfg(paceline_loom)]

mod keyed;
mod limiter;
mod map;
mod pool;

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use loom::sync::Notify;

/// Explores the schedules in which threads are preempted up to three times, or `LOOM_MAX_PREEMPTIONS` times.
///
/// It starts the threads in both orders. Loom looks for races only against the latest access to an atomic, so a load
/// before a compare-and-swap hides from it the loads of threads that ran earlier.
fn model(scenario: impl Fn(Threads) + Copy + Send + Sync + 'static) {
    for reversed in [false, true] {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound.get_or_insert(3);
        builder.check(move || scenario(Threads { reversed }));
    }
}

struct Threads {
    reversed: bool,
}

impl Threads {
    fn race(self, mut roles: Vec<Box<dyn FnOnce() + '_>>) {
        if self.reversed {
            roles.reverse();
        }
        let own = roles.remove(0);
        // SAFETY: every thread is joined below, and after a panic loom runs none of them again.
        let roles = unsafe { std::mem::transmute::<Vec<Box<dyn FnOnce() + '_>>, Vec<Box<dyn FnOnce()>>>(roles) };
        let others = Vec::from_iter(roles.into_iter().map(loom::thread::spawn));
        own();
        others.into_iter().for_each(|thread| thread.join().unwrap());
    }
}

/// Evaluates each expression on a thread of its own, and gives their values in the order that they ended.
macro_rules! race {
    ($threads:expr; $($role:expr),+ $(,)?) => {{
        let values = std::cell::RefCell::new(Vec::new());
        $threads.race(vec![$(Box::new(|| {
            let value = $role;
            values.borrow_mut().push(value);
        })),+]);
        values.into_inner()
    }};
}
use race;

/// An executor's task. It is counted by `std`'s `Arc`, which loom does not see, so that its clones order nothing.
struct Task(Notify);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}

impl Task {
    fn new() -> Arc<Self> {
        Arc::new(Self(Notify::new()))
    }

    fn poll<F: Future + ?Sized>(self: &Arc<Self>, future: Pin<&mut F>) -> Poll<F::Output> {
        future.poll(&mut Context::from_waker(&Waker::from(self.clone())))
    }

    /// Polls `future` once, expecting it to wait.
    #[track_caller]
    fn queue<F: Future>(self: &Arc<Self>, future: F) -> Pin<Box<F>> {
        let mut future = Box::pin(future);
        assert!(self.poll(future.as_mut()).is_pending());
        future
    }

    fn run<F: Future>(self: &Arc<Self>, future: F) -> F::Output {
        let mut future = pin!(future);
        loop {
            if let Poll::Ready(output) = self.poll(future.as_mut()) {
                return output;
            }
            self.0.wait();
        }
    }

    /// Goes on with a future that this task has left waiting, but only once it is woken.
    fn resume<F: Future>(self: &Arc<Self>, future: F) -> F::Output {
        self.0.wait();
        self.run(future)
    }
}

fn block_on<F: Future>(future: F) -> F::Output {
    Task::new().run(future)
}
