//! The methods that build pipelines, written once for streams, iterators and paceline's own stages.
//!
//! On a stage they are inherent, so they win over any trait's and the next stage knows what stands before it.

#![allow(clippy::type_complexity, reason = "callers chain these types and do not name them")]

use futures_core::Stream;

use super::{ForEach, KeepRunning, RateLimit, TryForEach};
use crate::map::{CarryOn, FailFast};
use crate::source::{FromIter, FromStream, Source};
use crate::{Limiter, ParallelMap, Storage, YieldError};

/// The methods that add a stage after `$source`, which `$wrap` makes from `self` and which yields `$item`.
macro_rules! stage_methods {
    ($vis:vis, $source:ty, $wrap:expr, $item:ty) => {
        /// Runs `make_job` on each item, at most `limit` at once, and yields results as they finish.
        ///
        /// An item is pulled only when its job can start. A result counts against the limit until it is handed over,
        /// so a slow consumer stops the source. The map carries on past errors; to learn which input failed, return
        /// the input beside the result:
        ///
        /// ```
        /// use futures_util::StreamExt;
        /// use paceline::{prelude::*, sim::Sim};
        ///
        /// let parsed = ["1", "x", "3"].into_iter().parallel_map(2, |text| async move { (text, text.parse::<u8>()) });
        /// let failed = parsed.filter_map(|(text, result)| async move { result.is_err().then_some(text) });
        /// assert_eq!(Sim::new().run(failed.collect()), Ok(vec!["x"]));
        /// ```
        ///
        /// # Panics
        ///
        /// If `limit` is 0. `Limit::try_new` checks a number from configuration.
        #[track_caller]
        $vis fn parallel_map<Size: Storage, MakeJob: FnMut($item) -> Job, Job: Future>(
            self,
            limit: Size,
            make_job: MakeJob,
        ) -> ParallelMap<$source, MakeJob, Job, Job::Output, Size, CarryOn<false>> {
            ParallelMap::new($wrap(self), limit, make_job)
        }

        /// As [`parallel_map`](Self::parallel_map), with results in input order.
        ///
        /// A finished job frees its slot and its result waits for its turn, so one slow job holds up the others only
        /// once the window is full. The window is 4 x `limit` unless `Limit::window` or [`Inline`](crate::Inline)
        /// sets it.
        #[track_caller]
        $vis fn parallel_map_ordered<Size: Storage, MakeJob: FnMut($item) -> Job, Job: Future>(
            self,
            limit: Size,
            make_job: MakeJob,
        ) -> ParallelMap<$source, MakeJob, Job, Job::Output, Size, CarryOn<true>> {
            ParallelMap::new($wrap(self), limit, make_job)
        }

        /// As [`parallel_map`](Self::parallel_map), ending at the first `Err`.
        ///
        /// When a job fails, the source and the running jobs are dropped. Results that had already finished come
        /// before the error. See also [`finish_running`](ParallelMap::finish_running).
        #[track_caller]
        $vis fn try_parallel_map<Size: Storage, MakeJob, Job, Value, Error>(
            self,
            limit: Size,
            make_job: MakeJob,
        ) -> ParallelMap<$source, MakeJob, Job, Result<Value, Error>, Size, FailFast<Error, false>>
        where
            MakeJob: FnMut($item) -> Job,
            Job: Future<Output = Result<Value, Error>>,
        {
            ParallelMap::new($wrap(self), limit, make_job)
        }

        /// As [`parallel_map_ordered`](Self::parallel_map_ordered), ending at the first `Err` in input order.
        ///
        /// When a job fails, the source and the later jobs are dropped. The earlier ones finish, and their results
        /// come before the error. See also [`finish_running`](ParallelMap::finish_running).
        #[track_caller]
        $vis fn try_parallel_map_ordered<Size: Storage, MakeJob, Job, Value, Error>(
            self,
            limit: Size,
            make_job: MakeJob,
        ) -> ParallelMap<$source, MakeJob, Job, Result<Value, Error>, Size, FailFast<Error, true>>
        where
            MakeJob: FnMut($item) -> Job,
            Job: Future<Output = Result<Value, Error>>,
        {
            ParallelMap::new($wrap(self), limit, make_job)
        }

        /// Passes each item on once it has taken a token from `limiter`.
        ///
        /// The token is taken only when the item is in hand and wanted, so an idle source saves none up. A map
        /// directly before this stage keeps running while it waits.
        ///
        /// With paceline's own limiters the items pass as they are, and closing the limiter ends the stream. A limiter
        /// that can fail, such as a remote one, gives `Result`s as [`rate_limit_by`](Self::rate_limit_by) does.
        $vis fn rate_limit<'l, Lim: Limiter>(
            self,
            limiter: &'l Lim,
        ) -> RateLimit<'l, $source, $item, Lim, Lim::Acquire<'l>, fn(&$item) -> u64, Lim::OnRefusal> {
            RateLimit::new($wrap(self), limiter, |_| 1)
        }

        /// As [`rate_limit`](Self::rate_limit), with a cost for each item.
        ///
        /// An item may cost more than can ever fit, so each comes as a `Result`. Its error,
        /// [`Refused`](crate::Refused), gives the item back, and the stream carries on.
        $vis fn rate_limit_by<'l, Lim: Limiter, CostOf: FnMut(&$item) -> u64>(
            self,
            limiter: &'l Lim,
            cost: CostOf,
        ) -> RateLimit<'l, $source, $item, Lim, Lim::Acquire<'l>, CostOf, YieldError> {
            RateLimit::new($wrap(self), limiter, cost)
        }
    };
}

/// All the inherent methods of a stage.
macro_rules! inherent_methods {
    () => {
        stage_methods!(pub, Self, core::convert::identity, <Self as Source>::Item);

        /// Awaits `make_body` on each item in turn. Jobs keep running, and slots keep refilling, while it waits.
        pub fn for_each<MakeBody, Body>(self, make_body: MakeBody) -> ForEach<Self, MakeBody, Body>
        where
            MakeBody: FnMut(<Self as Source>::Item) -> Body,
            Body: Future<Output = ()>,
        {
            ForEach::new(self, make_body)
        }

        /// As [`for_each`](Self::for_each) over the `Ok` items, ending at the first `Err` from the stream or the body.
        pub fn try_for_each<MakeBody, Body, Value, Error>(self, make_body: MakeBody) -> TryForEach<Self, MakeBody, Body>
        where
            Self: Source<Item = Result<Value, Error>>,
            MakeBody: FnMut(Value) -> Body,
            Body: Future<Output = Result<(), Error>>,
        {
            TryForEach { inner: ForEach::new(self, make_body) }
        }
    };
}

/// Concurrent maps and rate limits for any `Stream`.
pub trait ParallelStreamExt: Stream + Sized {
    stage_methods!(, FromStream<Self>, FromStream::new, Self::Item);

    /// Awaits `future` while this map's jobs keep running and its slots keep refilling.
    ///
    /// Between two calls of `next`, nothing polls a stream. Use this for the waits in the body of a `while let` loop,
    /// above all if they take a lock that the jobs take too.
    ///
    /// ```
    /// use core::time::Duration;
    /// use futures_util::StreamExt;
    /// use paceline::{prelude::*, sim::Sim};
    ///
    /// let sim = Sim::new();
    /// let clock = sim.clock();
    /// let second = Duration::from_secs(1);
    /// sim.run(async {
    ///     let mut pages = (0..3).parallel_map(1, |_| clock.sleep(second));
    ///     while let Some(_page) = pages.next().await {
    ///         // The next page downloads while this one is saved.
    ///         pages.keep_running(clock.sleep(second)).await;
    ///     }
    /// })?;
    /// assert_eq!(sim.elapsed(), 4 * second);
    /// # Ok::<(), paceline::sim::Stalled>(())
    /// ```
    fn keep_running<F: IntoFuture>(&mut self, future: F) -> KeepRunning<'_, Self, F::IntoFuture>
    where
        Self: Source + Unpin,
    {
        KeepRunning { source: self, future: future.into_future() }
    }
}

impl<S: Stream> ParallelStreamExt for S {}

/// Concurrent maps and rate limits for any `Iterator`.
pub trait ParallelIteratorExt: Iterator + Sized {
    stage_methods!(, FromIter<Self>, FromIter, Self::Item);
}

impl<I: Iterator> ParallelIteratorExt for I {}

impl<S, F, Fut, Out, St: Storage, P> ParallelMap<S, F, Fut, Out, St, P>
where
    Self: Source,
{
    inherent_methods!();
}

impl<S, T, L, Acquire, Cost, R> RateLimit<'_, S, T, L, Acquire, Cost, R>
where
    Self: Source,
{
    inherent_methods!();
}
