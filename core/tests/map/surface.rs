//! Limits, hints and the other small parts of the map's interface.

use std::future::ready;
use std::panic::catch_unwind;
use std::task::Poll;

use futures_util::stream::{self, FusedStream};
use futures_util::{Stream, StreamExt};
use paceline::prelude::*;
use paceline::sim::Sim;
use paceline::{Limit, LimitError};

use super::polling::yield_now;
use super::{Task, each_storage};

#[test]
fn a_limit_that_cannot_work_is_refused_at_once() {
    let message = |build: fn()| *catch_unwind(build).unwrap_err().downcast::<String>().unwrap();
    assert_eq!(message(|| drop((0..1).parallel_map(0, ready))), "the limit is 0: it must be at least 1");
    assert_eq!(
        message(|| _ = Limit::new(4).window(3)),
        "the window is 3 and the limit is 4: the window must be at least the limit"
    );
    assert_eq!(Limit::try_new(0), Err(LimitError::ZeroLimit));
    assert_eq!(Limit::try_new(1), Ok(Limit::new(1).window(4)));
    assert_eq!(Limit::new(4).try_window(3), Err(LimitError::WindowBelowLimit { window: 3, limit: 4 }));
    assert!(Limit::new(4).try_window(4).is_ok());
}

#[test]
fn a_limit_that_cannot_be_zero_is_taken_as_it_is() {
    let mut map = (0..9).parallel_map(std::num::NonZeroUsize::new(3).unwrap(), |_| yield_now());
    assert!(map.poll_next_unpin(&mut Task::new().cx()).is_pending());
    assert_eq!(map.running(), 3);
}

#[test]
fn the_largest_limit_works() {
    let job = |id| async move { (yield_now().await, id).1 };
    let ids = (0..1_000).parallel_map_ordered(usize::MAX, job).collect();
    assert_eq!(Sim::new().run(ids), Ok(Vec::from_iter(0..1_000)));
}

#[test]
fn an_empty_source_ends_on_the_first_poll_and_is_not_polled_again() {
    let mut polls = 0;
    let source = stream::poll_fn(|_| {
        polls += 1;
        Poll::Ready(None::<()>)
    });
    let mut map = source.parallel_map(2, ready);
    for ended in [false, true] {
        assert_eq!(map.is_terminated(), ended);
        assert_eq!(map.poll_next_unpin(&mut Task::new().cx()), Poll::Ready(None));
    }
    drop(map);
    assert_eq!(polls, 1);
}

#[test]
fn results_that_hold_nothing_are_delivered() {
    each_storage!(2, |limit| {
        let sim = Sim::new();
        assert_eq!(sim.run((0..5).parallel_map(limit, |_| yield_now()).count()), Ok(5));
        let nothing = |_| async { (yield_now().await, None::<()>).1 };
        assert_eq!(sim.run((0..5).parallel_map_ordered(limit, nothing).collect()), Ok(vec![None; 5]));
    });
}

/// The hint before each item and after the last.
fn hints(mut stream: impl FusedStream + Unpin) -> Vec<(usize, Option<usize>)> {
    let mut hints = Vec::new();
    while !stream.is_terminated() {
        hints.push(stream.size_hint());
        Sim::new().run(stream.next()).unwrap();
    }
    hints
}

#[test]
fn the_size_hint_counts_source_jobs_and_results() {
    let job = |id| async move {
        for _ in 0..id {
            yield_now().await;
        }
        if id == 0 { Err(()) } else { Ok(()) }
    };
    assert_eq!(hints(stream::iter([0, 0, 1, 2]).parallel_map(2, job)), [4, 3, 2, 1, 0].map(|left| (left, Some(left))));
    assert_eq!(hints([1, 0, 1].into_iter().try_parallel_map(2, job)), [(1, Some(3)), (0, Some(0))]);
    let finishing = [1, 2, 0, 1].into_iter().try_parallel_map(3, job).finish_running();
    assert_eq!(hints(finishing), [(1, Some(4)), (1, Some(2)), (1, Some(1)), (0, Some(0))]);
    assert_eq!((0..).parallel_map(2, job).size_hint(), (usize::MAX, None));
    let together = (0..4).parallel_map(3, |_| yield_now());
    assert_eq!(hints(together), [4, 3, 2, 1, 0].map(|left| (left, Some(left))));
}

#[test]
fn an_error_from_the_body_ends_the_loop() {
    let mut seen = Vec::new();
    let all = (0..9).parallel_map_ordered(2, |id| ready(Ok(id))).try_for_each(|id| {
        seen.push(id);
        ready(if id == 2 { Err("full") } else { Ok(()) })
    });
    assert_eq!((Sim::new().run(all), seen), (Ok(Err("full")), vec![0, 1, 2]));
    let all = [Ok(1), Err("bad")].into_iter().parallel_map(1, ready).try_for_each(|_| ready(Ok(())));
    assert_eq!(Sim::new().run(all), Ok(Err("bad")));
}

#[test]
fn debug_output_tells_the_load() {
    let mut map = (0..9).parallel_map(3, |_| yield_now());
    Sim::new().run(map.next()).unwrap();
    assert_eq!(format!("{map:?}"), "ParallelMap { limit: 3, running: 0, waiting: 2, .. }");
}
