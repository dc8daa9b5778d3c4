//! Wakes from other threads, against a map's polls, its slots' reuse, a change of task and its drop.

use std::cell::RefCell;
use std::future::{pending, poll_fn};
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use futures_util::{FutureExt, StreamExt};
use loom::sync::Notify;
use loom::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use paceline::prelude::*;

use crate::{Task, block_on, model, race};

/// What a job waits for. It orders nothing itself, so a job sees a signal only if the map passes that on with the wake.
#[derive(Default)]
struct Signal {
    count: AtomicUsize,
    waker: OnceLock<Waker>,
}

impl Signal {
    fn many<const N: usize>() -> [Self; N] {
        std::array::from_fn(|_| Self::default())
    }

    fn reach(&self, count: usize) -> impl Future<Output = ()> + Unpin {
        poll_fn(move |cx| {
            self.waker.get_or_init(|| cx.waker().clone());
            if self.count.load(Relaxed) >= count { Poll::Ready(()) } else { Poll::Pending }
        })
    }

    fn waker(&self) -> &Waker {
        self.waker.get().expect("the job has started")
    }

    fn raise(&self, times: usize) {
        for count in 1..=times {
            self.count.store(count, Relaxed);
            self.waker().wake_by_ref();
        }
    }
}

/// Runs a job for each signal, all at once, until each has reached `count`.
fn all(signals: &[Signal], count: usize) -> impl Future<Output = ()> {
    let map = signals.iter().parallel_map(signals.len(), move |signal| signal.reach(count));
    map.count().map(|results| assert_eq!(results, signals.len()))
}

#[test]
fn a_wake_that_races_a_poll_is_not_lost() {
    model(|threads| {
        let (signals, task) = (Signal::many::<1>(), Task::new());
        let map = task.queue(all(&signals, 1));
        race!(threads; task.run(map), signals[0].raise(1));
    });
}

#[test]
fn two_wakes_that_race_each_other_both_arrive() {
    model(|threads| {
        let (signals, task) = (Signal::many::<2>(), Task::new());
        let map = task.queue(all(&signals, 1));
        race!(threads; task.run(map), signals[0].raise(1), signals[1].raise(1));
    });
}

#[test]
fn a_wake_that_joins_a_page_being_collected_arrives() {
    model(|threads| {
        let (signals, task) = (Signal::many::<4>(), Task::new());
        let map = task.queue(all(&signals, 1));
        let raise = |signals: &[Signal]| signals.iter().for_each(|signal| signal.raise(1));
        raise(&signals[..2]);
        race!(threads; task.run(map), raise(&signals[2..]));
    });
}

#[test]
fn wakes_on_different_pages_all_arrive() {
    const PAGE: usize = usize::BITS as usize;
    model(|threads| {
        let (signals, task) = (Signal::many::<3>(), Task::new());
        let job = |slot| match [0, 1, PAGE].iter().position(|&used| used == slot) {
            Some(index) => signals[index].reach(1).left_future(),
            None => pending().right_future(),
        };
        let map = task.queue((0..=PAGE).parallel_map(PAGE + 1, job).take(3).count());
        signals[0].raise(1);
        race!(threads; assert_eq!(task.run(map), 3), signals[1].raise(1), signals[2].raise(1));
    });
}

#[test]
fn a_job_is_polled_after_the_last_of_its_wakes() {
    model(|threads| {
        let (signals, task) = (Signal::many::<1>(), Task::new());
        let map = task.queue(all(&signals, 3));
        race!(threads; task.run(map), signals[0].raise(3));
    });
}

#[test]
fn a_stale_wake_does_not_hide_one_for_the_next_job_in_the_slot() {
    model(|threads| {
        let (signals, task, started) = (Signal::many::<2>(), Task::new(), Notify::new());
        let job = |signal| {
            let (mut reached, started) = (Signal::reach(signal, 1), &started);
            poll_fn(move |cx| (reached.poll_unpin(cx), started.notify()).0)
        };
        let map = task.queue(signals.iter().parallel_map(1, job).count());
        let [old, new] = &signals;
        old.raise(1);
        let raise_new = || {
            while new.waker.get().is_none() {
                started.wait();
            }
            new.raise(1);
        };
        race!(threads; assert_eq!(task.run(map), 2), old.waker().wake_by_ref(), raise_new());
    });
}

#[test]
fn a_wake_follows_the_map_to_another_task() {
    for earlier_tasks in 1..=2 {
        model(move |threads| {
            let signals = Signal::many::<1>();
            let mut map = Task::new().queue(all(&signals, 1));
            for _ in 1..earlier_tasks {
                assert!(Task::new().poll(map.as_mut()).is_pending());
            }
            race!(threads; block_on(map), signals[0].raise(1));
        });
    }
}

#[test]
fn wakes_follow_the_map_back_to_its_first_task() {
    model(|threads| {
        let (signals, first) = (Signal::many::<1>(), Task::new());
        let mut map = first.queue(all(&signals, 2));
        assert!(Task::new().poll(map.as_mut()).is_pending());
        race!(threads; first.run(map), signals[0].raise(2));
    });
}

/// Loom itself reports a page that is leaked or freed twice.
#[test]
fn wakers_that_race_the_maps_drop_free_everything() {
    model(|threads| {
        let (wakers, task) = (RefCell::new(Vec::new()), Task::new());
        let job = |_| {
            poll_fn(|cx| {
                wakers.borrow_mut().push(cx.waker().clone());
                Poll::<()>::Pending
            })
        };
        let map = task.queue((0..2).parallel_map(2, job).count());
        let [first, second] = <[Waker; 2]>::try_from(wakers.take()).unwrap();
        race!(threads; drop(map), first.wake(), { second }.clone().wake_by_ref());
        assert_eq!(Arc::strong_count(&task), 1, "the task's waker is let go");
    });
}
