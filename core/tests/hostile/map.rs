//! A panic in each call that a map makes, in every form and storage.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use futures_util::{Stream, StreamExt};
use paceline::prelude::*;
use paceline::{Inline, Limit, Pool, PoolRun};

use crate::fuse::Call::{self, *};
use crate::fuse::{Tracked, enter, panic_in_each, survives};
use crate::task::Task;

const ITEMS: usize = 7;

type Item = (usize, Tracked);
type Outcome = Result<Item, Item>;

/// What the jobs share: a pool, and whatever will wake them.
struct World {
    pool: Pool,
    wakers: RefCell<Vec<Waker>>,
}

/// Waits a number of times that depends on its item. It is written by hand, so that it could be polled after a panic.
struct Work<'a> {
    world: &'a World,
    id: usize,
    waits: usize,
    in_poll: bool,
    _item: Tracked,
}

impl Future for Work<'_> {
    type Output = Item;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Item> {
        assert!(!std::mem::replace(&mut self.in_poll, true), "job {} was polled after it panicked or ended", self.id);
        enter(Job);
        let Some(waits) = self.waits.checked_sub(1) else { return Poll::Ready((self.id, Tracked::new())) };
        let waker = cx.waker().clone();
        self.world.wakers.borrow_mut().push(waker);
        (self.waits, self.in_poll) = (waits, false);
        Poll::Pending
    }
}

impl World {
    fn source(&self) -> impl Iterator<Item = Item> {
        let mut ids = 0..ITEMS;
        let held = Tracked::new();
        std::iter::from_fn(move || {
            let _ = &held;
            enter(Source);
            Some((ids.next()?, Tracked::new()))
        })
    }

    fn work(&self, (id, item): Item) -> Work<'_> {
        enter(Closure);
        Work { world: self, id, waits: [2, 0, 1, 3, 1, 0, 2][id], in_poll: false, _item: item }
    }

    fn pooled(&self, item: Item) -> PoolRun<'_, Work<'_>> {
        self.pool.run(self.work(item))
    }

    fn failing(&self, item: Item) -> impl Future<Output = Outcome> {
        futures_util::FutureExt::map(self.work(item), |item| if item.0 == 4 { Err(item) } else { Ok(item) })
    }

    fn wake_jobs(&self) {
        self.wakers.take().into_iter().for_each(|waker| _ = survives(|| waker.wake()));
    }
}

type Ids<'a> = Pin<Box<dyn Stream<Item = usize> + 'a>>;

fn id_of(outcome: Outcome) -> usize {
    outcome.unwrap_or_else(|item| item).0
}

/// Every form of the map over one kind of storage.
macro_rules! forms {
    ($limit:expr) => {
        [
            |world| Box::pin(world.source().parallel_map($limit, |item| world.work(item)).map(|item| item.0)),
            |world| Box::pin(world.source().parallel_map_ordered($limit, |item| world.work(item)).map(|item| item.0)),
            |world| Box::pin(world.source().try_parallel_map($limit, |item| world.failing(item)).map(id_of)),
            |world| Box::pin(world.source().try_parallel_map_ordered($limit, |item| world.failing(item)).map(id_of)),
            |world| {
                let map = world.source().try_parallel_map_ordered($limit, |item| world.failing(item));
                Box::pin(map.finish_running().map(id_of))
            },
            |world| {
                let first = world.source().parallel_map($limit, |item| world.pooled(item));
                Box::pin(first.parallel_map_ordered($limit, |item| world.work(item.unwrap())).map(|item| item.0))
            },
        ]
    };
}

/// Panics in each call of each form, which `drive` polls. The pool and the task must come out whole.
fn check(calls: &[Call], drive: fn(&World, &Task, &mut Ids<'_>)) {
    let storages: [[for<'a> fn(&'a World) -> Ids<'a>; 6]; 3] =
        [forms!(3), forms!(Limit::new(3).share_task_waker()), forms!(Inline::<3, 5>::new())];
    for (index, form) in storages.as_flattened().iter().enumerate() {
        println!("storage {}, form {}", index / 6, index % 6);
        panic_in_each(calls, || {
            let (world, task) = (World { pool: Pool::new(2), wakers: RefCell::default() }, Task::default());
            let mut map = form(&world);
            drive(&world, &task, &mut map);
            survives(|| drop(map));
            survives(|| drop(world.wakers.borrow_mut().pop()));
            world.wake_jobs();
            assert_eq!((world.pool.running(), world.pool.waiting(), task.live_wakers()), (0, 0, 0));
        });
    }
}

fn next(task: &Task, map: &mut Ids<'_>) -> Poll<Option<usize>> {
    task.poll(Pin::new(&mut map.next()))
}

#[test]
fn a_panic_anywhere_leaves_everything_dropped_once() {
    check(&[Source, Closure, Job, Destructor, WakerClone, WakerWake], |world, task, map| {
        while survives(|| next(task, map)).is_some_and(|poll| poll != Poll::Ready(None)) {
            world.wake_jobs();
        }
    });
}

#[test]
fn a_panic_while_a_busy_map_is_dropped_leaves_everything_dropped_once() {
    check(&[Destructor, WakerDrop], |world, task, map| {
        survives(|| {
            _ = next(task, map);
            world.wake_jobs();
            _ = next(task, map);
        });
    });
}

#[test]
#[ignore = "a job that panics in its first poll is polled again"]
fn a_map_that_is_polled_after_a_panic_carries_on_or_refuses() {
    check(&[Source, Closure, Job, Destructor], |world, task, map| {
        let mut seen = Vec::new();
        loop {
            match catch_unwind(AssertUnwindSafe(|| survives(|| next(task, map)))) {
                Ok(Some(Poll::Ready(Some(id)))) if seen.contains(&id) => panic!("result {id} came twice"),
                Ok(Some(Poll::Ready(Some(id)))) => seen.push(id),
                Ok(Some(Poll::Ready(None))) => return,
                Ok(Some(Poll::Pending)) => {
                    world.wake_jobs();
                    assert!(task.is_woken(), "the map hangs");
                }
                Ok(None) => {}
                Err(panic) => {
                    let message = panic.downcast_ref::<&str>();
                    return assert!(message.is_some_and(|text| text.starts_with("a map was polled again")));
                }
            }
        }
    });
}
