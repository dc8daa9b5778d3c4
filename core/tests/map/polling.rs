//! Which jobs are polled when, and when the task is woken.

use std::cell::{Cell, RefCell};
use std::future::{poll_fn, ready};
use std::pin::pin;
use std::task::{Poll, Waker};

use futures_util::future::Either;
use futures_util::{FutureExt, Stream, StreamExt};
use paceline::prelude::*;
use paceline::sim::Sim;
use paceline::{Inline, Limit};

use super::{Task, each_storage};

pub async fn yield_now() {
    let mut yielded = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Jobs that end when told to, and log their polls.
#[derive(Default)]
struct Gates {
    open: RefCell<Vec<usize>>,
    wakers: RefCell<std::collections::HashMap<usize, Waker>>,
    polls: RefCell<Vec<usize>>,
}

impl Gates {
    fn job(&self, id: usize) -> impl Future<Output = usize> {
        poll_fn(move |cx| {
            self.polls.borrow_mut().push(id);
            self.wakers.borrow_mut().insert(id, cx.waker().clone());
            if self.open.borrow().contains(&id) { Poll::Ready(id) } else { Poll::Pending }
        })
    }

    fn wake(&self, id: usize) {
        self.wakers.borrow()[&id].wake_by_ref();
    }

    fn open(&self, id: usize) {
        self.open.borrow_mut().push(id);
        self.wake(id);
    }
}

/// Polls until the stream yields or waits, and gives what it yields.
fn settle<S: Stream + Unpin>(stream: &mut S, task: &Task) -> Option<S::Item> {
    loop {
        task.woken();
        match stream.poll_next_unpin(&mut task.cx()) {
            Poll::Ready(item) => return item,
            Poll::Pending if task.woken() => {}
            Poll::Pending => return None,
        }
    }
}

#[test]
fn on_the_heap_only_woken_jobs_are_polled_and_the_first_woken_first() {
    let (gates, task) = (Gates::default(), Task::new());
    let mut map = (0..500).parallel_map(500, |id| gates.job(id));
    assert_eq!(settle(&mut map, &task), None);
    assert!(gates.polls.take().into_iter().eq(0..500));

    [70, 70, 65, 499, 3, 64, 3, 128].into_iter().for_each(|id| gates.wake(id));
    assert!(task.woken());
    assert_eq!(settle(&mut map, &task), None);
    assert_eq!(gates.polls.take(), [70, 64, 65, 499, 3, 128]);
}

#[test]
fn a_job_gets_the_same_waker_that_it_kept() {
    let (gates, task) = (Gates::default(), Task::new());
    let same = &Cell::new(false);
    let mut map = (0..1).parallel_map(1, |id| {
        let (gates, mut job) = (&gates, Box::pin(gates.job(id)));
        poll_fn(move |cx| {
            same.set(gates.wakers.borrow().get(&id).is_some_and(|kept| kept.will_wake(cx.waker())));
            job.poll_unpin(cx)
        })
    });
    settle(&mut map, &task);
    gates.wake(0);
    settle(&mut map, &task);
    assert!(same.get());
}

#[test]
fn a_late_wake_of_a_finished_job_does_no_harm() {
    let (gates, task) = (Gates::default(), Task::new());
    let mut map = (0..2).parallel_map(2, |id| gates.job(id));
    settle(&mut map, &task);
    gates.open(0);
    assert_eq!(settle(&mut map, &task), Some(0));
    gates.wake(0);
    assert_eq!((settle(&mut map, &task), map.running()), (None, 1));
    drop(map);
    gates.open(1);
    assert_eq!(gates.polls.take(), [0, 1, 0]);
}

#[test]
fn the_task_that_polled_last_is_woken() {
    each_storage!(2, |limit| {
        let (gates, tasks) = (Gates::default(), [Task::new(), Task::new()]);
        let mut map = pin!((0..9).parallel_map(limit, |id| gates.job(id)));
        for (id, turn) in [0, 1, 1, 0, 1].into_iter().enumerate() {
            assert_eq!(settle(&mut map, &tasks[turn]), None);
            gates.open(id);
            assert_eq!([tasks[turn].woken(), tasks[1 - turn].woken()], [true, false]);
            assert_eq!(settle(&mut map, &tasks[turn]), Some(id));
        }
    });
}

#[test]
fn free_slots_are_filled_before_a_waiting_result_is_handed_over() {
    each_storage!(3, |limit| {
        let (gates, task) = (Gates::default(), Task::new());
        let mut map = pin!((0..9).parallel_map(limit, |id| gates.job(id)));
        settle(&mut map, &task);
        (0..3).for_each(|id| gates.open(id));
        for running in 0..3 {
            assert!(settle(&mut map, &task).is_some());
            assert_eq!((map.running(), map.waiting()), (running, 2 - running));
        }
    });
}

#[test]
fn ready_jobs_do_not_starve_an_older_one() {
    each_storage!(4, |limit| {
        let (gates, task) = (Gates::default(), Task::new());
        let job = |id| if id < 3 { Either::Left(gates.job(id)) } else { Either::Right(ready(id)) };
        let mut map = pin!((0..).parallel_map(limit, job));
        assert_eq!(settle(&mut map, &task), Some(3));
        for id in 0..3 {
            gates.open(id);
            assert!((0..6).any(|_| settle(&mut map, &task) == Some(id)));
        }
    });
}

#[test]
fn jobs_that_spin_do_not_starve_the_others() {
    for spinning in [1, 1_000] {
        let job = |id| async move {
            while id < std::hint::black_box(spinning) {
                yield_now().await;
            }
            yield_now().await;
            id
        };
        let ids = (0..).parallel_map(spinning + 1, job).take(3).collect();
        assert_eq!(Sim::new().run(ids), Ok(vec![spinning, spinning + 1, spinning + 2]));
    }
}

#[test]
fn one_poll_does_bounded_work() {
    let (task, started) = (Task::new(), Cell::new(0));
    let source = || (0..).inspect(|_| started.set(started.get() + 1));
    let check = |poll: Poll<()>, jobs| assert_eq!((poll, task.woken(), started.take()), (Poll::Pending, true, jobs));
    each_storage!(2, |limit| {
        check(pin!(source().parallel_map(limit, ready).for_each(|_| ready(()))).poll(&mut task.cx()), 256);
    });
    let never = |_| std::future::pending::<()>();
    check(source().parallel_map(usize::MAX, never).for_each(ready).poll_unpin(&mut task.cx()), 128);
    check(source().parallel_map(usize::MAX, ready).for_each(never).poll_unpin(&mut task.cx()), 129);
    check(pin!(source().parallel_map(Inline::<129>::new(), never).for_each(ready)).poll(&mut task.cx()), 128);
}

#[test]
fn a_run_of_fruitless_polls_soon_yields() {
    let (gates, task) = (Gates::default(), Task::new());
    let mut map = (0..100).parallel_map(100, |id| gates.job(id));
    settle(&mut map, &task);
    gates.polls.take().into_iter().for_each(|id| gates.wake(id));
    task.woken();
    assert!(map.poll_next_unpin(&mut task.cx()).is_pending());
    assert_eq!((gates.polls.take().len(), task.woken()), (32, true));
}

#[test]
fn with_no_limit_ready_jobs_do_not_pile_up() {
    let task = Task::new();
    let job = |id| async move {
        if id == 0 {
            yield_now().await;
        }
    };
    let mut map = (0..).parallel_map_ordered(usize::MAX, job);
    for _ in 0..10_000 {
        assert_eq!(settle(&mut map, &task), Some(()));
        assert!(map.waiting() <= 128);
    }
}

#[test]
fn a_sweep_starts_one_slot_later_each_time() {
    let (gates, task) = (Gates::default(), Task::new());
    let mut map = pin!((0..3).parallel_map(Inline::<3>::new(), |id| gates.job(id)));
    for expected in [[0, 1, 2], [0, 1, 2], [1, 2, 0], [2, 0, 1], [0, 1, 2], [1, 2, 0]] {
        settle(&mut map, &task);
        assert_eq!(gates.polls.take(), expected);
    }
}

#[test]
fn a_loop_body_sweeps_once_a_poll() {
    let (gates, task) = (Gates::default(), Task::new());
    let job = |id| if id == 0 { Either::Left(gates.job(id)) } else { Either::Right(ready(id)) };
    let mut all = pin!((0..50).parallel_map(Inline::<2>::new(), job).for_each(|_| ready(())));
    assert!(all.poll_unpin(&mut task.cx()).is_pending());
    assert_eq!(gates.polls.take(), [0]);
}

#[test]
fn a_wake_that_comes_while_results_are_handed_over_is_not_lost() {
    let (gates, task) = (Gates::default(), Task::new());
    let job = |id| gates.job(id).map(|id| if id == 1 { Err(id) } else { Ok(id) });
    let mut map = (0..3).try_parallel_map_ordered(Limit::new(3).share_task_waker(), job).finish_running();
    settle(&mut map, &task);
    (0..2).for_each(|id| gates.open(id));
    assert_eq!(settle(&mut map, &task), Some(Ok(0)));
    gates.open(2);
    assert_eq!([(); 2].map(|()| settle(&mut map, &task)), [Some(Ok(2)), Some(Err(1))]);
}

#[test]
fn one_sweep_serves_all_the_results_that_it_finds() {
    fn check(limit: impl paceline::Storage) {
        let (gates, task) = (Gates::default(), Task::new());
        let mut map = pin!((0..4).parallel_map(limit, |id| gates.job(id)));
        settle(&mut map, &task);
        assert!(gates.wakers.borrow().values().all(|waker| waker.will_wake(&task.waker)));
        gates.polls.take();
        (0..3).for_each(|id| gates.open(id));
        assert_eq!([(); 3].map(|()| settle(&mut map, &task)), [0, 1, 2].map(Some));
        assert_eq!(gates.polls.take(), [0, 1, 2, 3]);
    }
    check(Inline::<4>::new());
    check(Limit::new(4).share_task_waker());
}

#[test]
fn an_inline_map_keeps_no_waker() {
    let task = Task::new();
    let mut map = pin!((0..4).parallel_map(Inline::<4>::new(), |_| std::future::pending::<()>()));
    let owners = std::sync::Arc::strong_count(&task.wakes);
    assert_eq!((settle(&mut map, &task), std::sync::Arc::strong_count(&task.wakes)), (None, owners));
}

#[test]
fn polling_jobs_and_handing_over_results_both_count_as_work() {
    for (ended_before, polled, handed_over) in [(false, 256, 2), (true, 0, 256)] {
        let (gates, task, count) = (Gates::default(), Task::new(), Cell::new(0));
        let mut map = (0..500).parallel_map(500, |id| gates.job(id));
        settle(&mut map, &task);
        (0..500).for_each(|id| gates.open(id));
        while ended_before && map.running() > 0 {
            assert!(map.keep_running(std::future::pending::<()>()).poll_unpin(&mut task.cx()).is_pending());
        }
        gates.polls.take();
        task.woken();
        let poll = map.for_each(|_| async { count.set(count.get() + 1) }).boxed_local().poll_unpin(&mut task.cx());
        assert_eq!((poll, task.woken()), (Poll::Pending, true));
        assert_eq!((gates.polls.take().len(), count.get()), (polled, handed_over));
    }
}

#[test]
fn a_stale_wake_of_a_slot_does_not_cancel_the_wakes_of_its_next_jobs() {
    let (gates, task) = (Gates::default(), Task::new());
    let job = |id| if id < 100 { Either::Left(gates.job(id).map(drop)) } else { Either::Right(yield_now()) };
    let mut map = (0..102).parallel_map_ordered(100, job);
    settle(&mut map, &task);
    // The round ends just before the second wake of slot 70, which by then has a new job.
    gates.open(70);
    (0..32).chain([70]).for_each(|id| gates.wake(id));
    assert_eq!((settle(&mut map, &task), map.running(), map.waiting()), (None, 99, 3));
}

#[test]
fn behind_a_long_line_of_results_wakes_gather_unless_one_might_be_a_failure() {
    /// How many results are handed over before a job is polled that was woken behind `line` of them.
    fn delay<S: Stream + Unpin>(gates: &Gates, mut map: S, line: usize) -> Option<usize> {
        let task = Task::new();
        settle(&mut map, &task);
        (0..line).for_each(|id| gates.open(id));
        settle(&mut map, &task);
        gates.wake(line);
        gates.polls.take();
        (0..9).find(|_| settle(&mut map, &task).is_some() && gates.polls.take() == [line])
    }
    for (line, expected) in [(63, 0), (64, 1), (127, 1), (128, 0)] {
        let gates = &Gates::default();
        assert_eq!(delay(gates, (0..200).parallel_map(200, |id| gates.job(id)), line), Some(expected));
    }
    let gates = &Gates::default();
    assert_eq!(delay(gates, (0..200).try_parallel_map(200, |id| gates.job(id).never_error()), 64), Some(0));
}

#[test]
fn a_sweep_reaches_every_job_while_some_slots_have_never_been_used() {
    fn check(limit: impl paceline::Storage) {
        let (gates, task) = (Gates::default(), Task::new());
        let mut map = pin!((0..3).parallel_map(limit, |id| gates.job(id)));
        for _ in 0..20 {
            settle(&mut map, &task);
            let mut polls = gates.polls.take();
            polls.sort_unstable();
            assert_eq!(polls, [0, 1, 2]);
        }
    }
    check(Inline::<7>::new());
    check(Inline::<8>::new());
    check(Limit::new(8).share_task_waker());
}
