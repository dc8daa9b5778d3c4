//! What is dropped when.

use std::future::{pending, ready};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::rc::Rc;

use futures_util::StreamExt;
use paceline::prelude::*;
use paceline::sim::Sim;

use super::polling::yield_now;
use super::{Task, each_storage};

#[test]
fn dropping_the_map_drops_its_jobs_and_results() {
    each_storage!(3, |limit| {
        let held = Rc::new(());
        let job = |id| {
            let held = held.clone();
            async move { if id % 2 == 0 { pending().await } else { held } }
        };
        let mut map = Box::pin((0..).parallel_map_ordered(limit, job));
        assert!(map.poll_next_unpin(&mut Task::new().cx()).is_pending());
        assert_eq!((map.running(), map.waiting(), Rc::strong_count(&held)), (3, 2, 6));
        drop(map);
        assert_eq!(Rc::strong_count(&held), 1);
    });
}

#[test]
fn a_failure_drops_the_stage_before() {
    let held = Rc::new(());
    let first = (0..).parallel_map(2, |id| {
        let held = held.clone();
        async move { if id == 0 { pending().await } else { drop(held) } }
    });
    let mut second = first.try_parallel_map(1, |()| ready(Err::<(), _>("no")));
    assert_eq!(Sim::new().run(second.next()), Ok(Some(Err("no"))));
    assert_eq!(Rc::strong_count(&held), 1);
}

#[test]
fn after_a_panic_the_map_says_so_and_does_not_hang() {
    each_storage!(2, |limit| {
        let mut map = pin!((0..2).parallel_map_ordered(limit, |id| async move {
            yield_now().await;
            assert!(id != 0, "job 0 broke");
        }));
        for expected in ["job 0 broke", "a map was polled again after its source, closure or a job panicked"] {
            let panic = catch_unwind(AssertUnwindSafe(|| Sim::new().run(map.next()))).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&expected));
        }
    });
}
