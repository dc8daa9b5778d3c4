//! The shapes of pipeline, and what each must have delivered by its end.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::Rc;

use futures_util::{FutureExt, StreamExt};
use paceline::prelude::*;

use crate::stage::Form::{FailFast, Inline, Ordered};
use crate::stage::{INLINE, Item, Outcome, Stage};
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    PacedSource,
    Chain,
    PacedChain,
    /// A plain `next` loop, which leaves the jobs frozen while its body runs.
    SlowLoop,
    Try {
        finish_running: bool,
    },
    TryOrdered {
        finish_running: bool,
    },
}

pub struct Pipeline {
    world: Rc<World>,
    shape: Shape,
    count: usize,
    pulled: Cell<usize>,
    stages: Vec<Stage>,
    delivered: RefCell<Vec<Result<usize, usize>>>,
}

impl Pipeline {
    pub fn new(world: Rc<World>) -> Self {
        let finish_running = world.one_in(2);
        let (shape, forms): (_, &[&[_]]) = match world.pick(0..=5) {
            0 => (Shape::PacedSource, &[&[]]),
            1 => (Shape::Chain, &[&[Ordered], &[Inline]]),
            2 => (Shape::PacedChain, &[&[Inline], &[Ordered]]),
            3 => (Shape::SlowLoop, &[&[Ordered]]),
            4 => (Shape::Try { finish_running }, &[&[FailFast]]),
            _ => (Shape::TryOrdered { finish_running }, &[&[FailFast, Inline, Ordered]]),
        };
        let stages = forms.iter().map(|form| Stage::new(&world, form, shape != Shape::SlowLoop)).collect();
        Self { count: world.pick(0..=10), world, shape, pulled: Cell::new(0), stages, delivered: RefCell::default() }
    }

    pub async fn run(self: Rc<Self>) {
        let (world, first, last) = (&self.world, &self.stages[0], &self.stages[self.stages.len() - 1]);
        let source = (0..self.count).map(|id| {
            assert!(first.has_room(), "the source was pulled with no room for the job");
            self.pulled.set(id + 1);
            Item { id, world: world.clone() }
        });
        let (job, limiter) = (|item| first.job(item), &world.limiter.for_caller(true));
        // The body takes slots that the jobs take too, so it deadlocks unless they keep running.
        let body = |outcome| {
            self.deliver(&outcome);
            world.dawdle_in_pool(true)
        };
        match self.shape {
            Shape::PacedSource => {
                source.rate_limit(limiter).parallel_map(first.limit, job).for_each(body).await;
                assert_eq!(limiter.grants() as usize, self.count);
            }
            Shape::Chain => {
                let map = source.parallel_map_ordered(first.limit, job);
                map.parallel_map(INLINE, |outcome| last.job(first.pass_on(outcome))).for_each(body).await;
            }
            Shape::PacedChain => {
                let paced = source.parallel_map(INLINE, job).rate_limit_by(limiter, |outcome| {
                    first.hand_over(outcome);
                    1
                });
                let map = paced.parallel_map_ordered(last.limit, |paid| {
                    let Ok(Ok(item) | Err(item)) = paid else { panic!("one token was refused") };
                    last.job(item)
                });
                map.for_each(body).await;
            }
            Shape::SlowLoop => {
                let mut map = source.parallel_map_ordered(first.limit, job);
                while let Some(outcome) = map.next().await {
                    self.deliver(&outcome);
                    world.dawdle(true).await;
                }
            }
            Shape::Try { finish_running } => {
                let map = source.try_parallel_map(first.limit, job);
                let mut map = pin!(if finish_running { map.finish_running() } else { map });
                while let Some(outcome) = map.next().await {
                    map.keep_running(body(outcome)).await;
                }
            }
            Shape::TryOrdered { finish_running } => {
                let map = source.try_parallel_map_ordered(INLINE, job);
                let map = if finish_running { map.finish_running() } else { map };
                let ended = map.try_for_each(|item| body(Ok(item)).map(Ok)).await;
                ended.unwrap_or_else(|item| self.deliver(&Err(item)));
            }
        }
        self.check_deliveries();
    }

    fn deliver(&self, outcome: &Outcome) {
        self.stages[self.stages.len() - 1].hand_over(outcome);
        self.delivered.borrow_mut().push(outcome.as_ref().map(|item| item.id).map_err(|item| item.id));
    }

    /// Call it when no task is woken.
    pub fn check_at_rest(&self) {
        let (first, failures) = (&self.stages[0], self.stages[0].failures.borrow());
        let could_start = first.has_room() && self.pulled.get() < self.count;
        assert!(!could_start || matches!(self.shape, Shape::PacedSource | Shape::SlowLoop), "a slot is not refilled");
        let is_doomed = |id: &usize| match self.shape {
            Shape::Try { finish_running: false } => !failures.is_empty(),
            Shape::TryOrdered { finish_running: false } => failures.iter().any(|failure| failure < id),
            _ => false,
        };
        assert!(!first.running().iter().any(is_doomed), "a job runs on after a failure");
        if self.shape == Shape::Chain {
            assert!(!(first.has_result() && self.stages[1].has_room()), "a result is not passed on");
        }
    }

    fn check_deliveries(&self) {
        let (mut delivered, stage) = (self.delivered.take(), &self.stages[0]);
        let failures = stage.failures.borrow();
        let (error, finish_running) = match self.shape {
            Shape::Try { finish_running } => (failures.first(), finish_running),
            Shape::TryOrdered { finish_running } => (failures.iter().min(), finish_running),
            _ => (None, false),
        };
        let due = match error {
            None => Vec::from_iter(0..self.count),
            Some(&error) => {
                assert_eq!(delivered.pop(), Some(Err(error)));
                match self.shape {
                    _ if finish_running => (0..stage.started.get()).filter(|id| !failures.contains(id)).collect(),
                    Shape::TryOrdered { .. } => Vec::from_iter(0..error),
                    _ => return assert!(!stage.has_result(), "a result from before the error is lost"),
                }
            }
        };
        let mut ids = Vec::from_iter(delivered.into_iter().map(|result| result.unwrap_or_else(|id| id)));
        ids.sort_unstable();
        assert_eq!(ids, due);
    }
}
