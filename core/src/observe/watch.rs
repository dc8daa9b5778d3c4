use core::time::Duration;

use super::{Event, Observer, WatchedAcquire, WatchedJob, WatchedLimiter};
use crate::{Clock, Instant, Limiter};

/// Wraps jobs, requests and limiters, times them on a clock, and tells an [`Observer`] what becomes of them.
///
/// Each wrapper keeps a clone of the watch, so give it the observer by reference or in an `Arc`. Outputs pass through
/// unchanged.
#[derive(Clone, Copy, Debug)]
pub struct Watch<C, O> {
    clock: C,
    observer: O,
}

impl<C, O> Watch<C, O> {
    /// A watch that reads `clock` and tells `observer`.
    pub const fn new(clock: C, observer: O) -> Self {
        Self { clock, observer }
    }
}

impl<C: Clock + Clone, O: Observer + Clone> Watch<C, O> {
    /// Watches a job, which waits from this call until its first poll and then runs.
    ///
    /// Wrap what a map's closure returns, or what is given to [`Pool::run`](crate::Pool::run).
    pub fn job<F: IntoFuture>(&self, job: F) -> WatchedJob<F::IntoFuture, F::Output, C, O> {
        WatchedJob::new(self.clone(), job.into_future(), |_| false)
    }

    /// As [`job`](Self::job), and an `Err` counts as a failure.
    pub fn try_job<F: IntoFuture<Output = Result<T, E>>, T, E>(
        &self,
        job: F,
    ) -> WatchedJob<F::IntoFuture, F::Output, C, O> {
        WatchedJob::new(self.clone(), job.into_future(), Result::is_err)
    }

    /// Watches a request to a pool or limiter, such as `pool.acquire(2)`. It waits from this call until its answer.
    pub fn acquire<F: Future<Output = Result<T, E>>, T, E>(&self, request: F) -> WatchedAcquire<F, C, O> {
        WatchedAcquire::new(self.clone(), request)
    }

    /// Notes the answer of a request that does not wait, such as `pool.try_acquire(2)`, and gives it back.
    ///
    /// # Errors
    ///
    /// The one in `answer`.
    pub fn try_acquire<T, E>(&self, answer: Result<T, E>) -> Result<T, E> {
        self.observer.observe(Event::answering(&answer)(Duration::ZERO));
        answer
    }

    /// A limiter that is `limiter` with every request watched, for `rate_limit` and retry.
    pub fn limiter<L: Limiter>(&self, limiter: L) -> WatchedLimiter<L, C, O> {
        WatchedLimiter::new(self.clone(), limiter)
    }
}

/// Makes the event that ends a span of time.
pub(super) type Ending = fn(Duration) -> Event;

impl Event {
    pub(super) fn answering<T, E>(answer: &Result<T, E>) -> Ending {
        if answer.is_ok() { |waited| Self::Granted { waited } } else { |waited| Self::Refused { waited } }
    }
}

/// Times a wait and then perhaps a run. Dropping it reports the one in progress as cut short.
pub(super) struct Stopwatch<C: Clock, O: Observer> {
    watch: Watch<C, O>,
    since: Instant,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Waiting,
    Running,
    Ended,
}

impl<C: Clock, O: Observer> Stopwatch<C, O> {
    pub fn new(watch: Watch<C, O>) -> Self {
        Self { since: watch.clock.now(), watch, stage: Stage::Waiting }
    }

    /// Moves from waiting to running, the first time.
    pub fn start(&mut self) {
        if self.stage == Stage::Waiting {
            self.lap(Stage::Running, |waited| Event::Started { waited });
        }
    }

    pub fn end(&mut self, ending: Ending) {
        if self.stage != Stage::Ended {
            self.lap(Stage::Ended, ending);
        }
    }

    fn lap(&mut self, next: Stage, ending: Ending) {
        let now = self.watch.clock.now();
        let span = now - self.since;
        (self.since, self.stage) = (now, next);
        self.watch.observer.observe(ending(span));
    }
}

impl<C: Clock, O: Observer> Drop for Stopwatch<C, O> {
    fn drop(&mut self) {
        self.end(match self.stage {
            Stage::Waiting => |waited| Event::Cancelled { waited },
            Stage::Running | Stage::Ended => |ran| Event::Dropped { ran },
        });
    }
}
