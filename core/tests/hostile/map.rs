//! A panic in each call that a map makes, in every form and storage.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_util::{FutureExt, Stream, StreamExt};
use paceline::future::PoolRun;
use paceline::prelude::*;
use paceline::sim::Sim;
use paceline::{Inline, Limit, Pool, Rate, Retry, TokenBucket};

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
    fn new() -> Self {
        Self { pool: Pool::new(2), wakers: RefCell::default() }
    }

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
        self.work(item).map(|item| if item.0 == 4 { Err(item) } else { Ok(item) })
    }

    fn wake_jobs(&self) {
        self.wakers.take().into_iter().for_each(|waker| _ = survives(|| waker.wake()));
    }
}

type Ids<'a> = Pin<Box<dyn Stream<Item = usize> + 'a>>;
type Form = fn(&World) -> Ids<'_>;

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
    let storages: [[Form; 6]; 3] = [forms!(3), forms!(Limit::new(3).share_task_waker()), forms!(Inline::<3, 5>::new())];
    for (index, form) in storages.as_flattened().iter().enumerate() {
        println!("storage {}, form {}", index / 6, index % 6);
        panic_in_each(calls, || {
            let (world, task) = (World::new(), Task::default());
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

/// Polls to the end, or to a panic.
fn drain(world: &World, task: &Task, map: &mut Ids<'_>) -> Option<()> {
    while survives(|| next(task, map))? != Poll::Ready(None) {
        world.wake_jobs();
    }
    Some(())
}

#[test]
fn a_panic_anywhere_leaves_everything_dropped_once() {
    check(&[Source, Closure, Job, Destructor, WakerClone, WakerWake], |world, task, map| {
        drain(world, task, map);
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
fn a_map_refuses_to_go_on_after_a_panic_and_so_skips_no_item() {
    check(&[Source, Closure, Job], |world, task, map| {
        if drain(world, task, map).is_none() {
            let panic = catch_unwind(AssertUnwindSafe(|| next(task, map))).expect_err("it went on");
            assert!(panic.downcast_ref::<&str>().unwrap().starts_with("a map was polled again"));
        }
    });
}

#[test]
fn a_panic_anywhere_in_a_pipeline_with_retries_leaves_everything_dropped_once() {
    panic_in_each(&[Source, Closure, Job, Destructor], || {
        let (world, sim) = (World::new(), Sim::new());
        let bucket = TokenBucket::new(Rate::per_second(1), 2, sim.clock());
        let retry = Retry::new(sim.clock()).retries(1);
        let job = |item: Item| {
            let world = &world;
            let attempt = move || world.failing(({ &item }.0, Tracked::new()));
            retry.run(attempt).when(|_| (enter(Closure), true).1).rate_limit(&bucket)
        };
        let body = |result| (drop(result), world.pooled((2, Tracked::new())).map(drop)).1;
        let mut all = Box::pin(world.source().rate_limit(&bucket).parallel_map(3, job).for_each(body));
        let task = Task::default();
        while survives(|| task.poll(all.as_mut())) == Some(Poll::Pending) {
            world.wake_jobs();
            sim.run_for(Duration::from_secs(1));
        }
        survives(|| drop(all));
        world.wake_jobs();
        assert_eq!((world.pool.running(), bucket.waiting(), task.live_wakers()), (0, 0, 0));
    });
}
