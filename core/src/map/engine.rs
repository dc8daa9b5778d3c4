//! The one engine behind every form of the map.
//!
//! A poll has three steps: poll the woken jobs, so that their slots come free and a failure is seen in time; fill the
//! free slots; hand over a result. The first two are bounded and every poll reaches all three, so none starves another.
//!
//! Results wait in one ring. An ordered map puts each at its position in the input, and an unordered one at the back.

use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll};

use futures_core::FusedStream;
use pin_project_lite::pin_project;

use super::jobs::Jobs;
use super::storage::{Bounds, Storage};
use super::{FailFast, Policy};
use crate::reorder::ring::Ring;
use crate::source::{Source, stream_from_source};

/// The work that one step may do before the map turns to the next, in jobs started or ended.
const ROUND: usize = 128;

/// What a poll counts for if it leaves a woken job pending. A run of those is what a spent tokio budget looks like,
/// and it goes on until the task yields.
const IDLE_POLL: usize = 4;

/// The work after which the map yields to the executor, counted across polls.
const BUDGET: usize = 2 * ROUND;

/// With this many results waiting, the consumer is in no hurry for more.
const LONG_LINE: usize = 64;

pin_project! {
    /// The stream of [`parallel_map`](crate::ParallelStreamExt::parallel_map) and its kin.
    ///
    /// Dropping it drops every running job and every waiting result. A panic in a job, the closure or the source
    /// unwinds to whoever is polling. The map can then only be dropped: polling it again panics.
    #[must_use = "streams do nothing unless polled"]
    #[project = Engine]
    pub struct ParallelMap<S, F, Fut, Out, St: Storage, P> {
        // `None` once it has ended or a job has failed.
        #[pin]
        source: Option<S>,
        make_job: F,
        #[pin]
        jobs: Jobs<St::Slots<Fut>, St::Bounds>,
        results: St::Ring<Out>,
        policy: P,
        counts: Counts,
    }
}

// In this order no two neighbours change together. The compiler would update such a pair with one wide load, which
// stalls behind the narrow store before it.
#[derive(Default)]
#[repr(C)]
struct Counts {
    /// Results in the ring.
    waiting: usize,
    /// How many more results may be handed over before the next round of polls.
    respite: usize,
    /// The position, wrapping, of the ring's front.
    front: usize,
    /// Still set after a panic, which leaves an item missing or a job that must not be polled again.
    working: bool,
    ended: bool,
    /// Work since the task last yielded.
    spent: usize,
}

impl Counts {
    /// Goes before and after the steps that run the source, the closure and the jobs.
    #[inline(always)]
    fn set_working(&mut self, working: bool) {
        if cfg!(panic = "unwind") {
            assert!(!(working && self.working), "a map was polled again after its source, closure or a job panicked");
            self.working = working;
        }
    }
}

/// Why filling stopped.
enum Filled<Out> {
    /// There is no room or no source, so the source was not the last thing asked.
    Full,
    /// The source or the map itself will wake the task.
    Waking,
    /// A new job ended at once and nothing comes before its result.
    Direct(Out),
}

impl<S, F, Fut, Out, St: Storage, P> ParallelMap<S, F, Fut, Out, St, P> {
    #[track_caller]
    pub(crate) fn new(source: S, storage: St, make_job: F) -> Self
    where
        P: Default,
    {
        Self {
            source: Some(source),
            make_job,
            jobs: Jobs::new::<Fut>(storage.into_bounds()),
            results: Ring::empty(),
            policy: P::default(),
            counts: Counts::default(),
        }
    }

    /// How many jobs have started and not ended.
    pub fn running(&self) -> usize {
        self.jobs.running
    }

    /// How many results wait to be handed over.
    pub fn waiting(&self) -> usize {
        self.counts.waiting
    }
}

impl<S, F, Fut, Out, St: Storage, E, const ORDERED: bool> ParallelMap<S, F, Fut, Out, St, FailFast<E, ORDERED>> {
    /// After a failure, lets the running jobs finish and yields their results, with the error last.
    ///
    /// If more of them fail, the error is the first to have happened, or in an ordered map the first in input order.
    pub fn finish_running(mut self) -> Self {
        self.policy.finish_running = true;
        self
    }
}

impl<S, F, Fut, Out, St, P> Engine<'_, S, F, Fut, Out, St, P>
where
    S: Source,
    F: FnMut(S::Item) -> Fut,
    Fut: Future<Output = Out>,
    St: Storage,
    P: Policy<Out>,
{
    #[inline]
    fn poll_woken(&mut self, cx: &mut Context<'_>) {
        let Some(first) = self.jobs.as_mut().begin_round() else { return };
        let (mut index, mut spent) = (first, 0);
        loop {
            let store = |position: usize, output| {
                let offset = if P::ORDERED { position.wrapping_sub(self.counts.front) } else { self.counts.waiting };
                Self::store(self.results, self.counts, offset, output)
            };
            let ended = self.jobs.as_mut().poll(index, cx.waker(), store);
            spent += if ended.is_some() { 1 } else { IDLE_POLL };
            self.stop_after(ended.flatten());
            match self.jobs.as_mut().advance(first, index) {
                // A sweep is never cut short, since the next poll of the task would have to begin it again.
                Some(next) if spent < ROUND || self.jobs.sweeps() => index = next,
                _ => break,
            }
        }
        if self.jobs.sweeps() {
            // A sweep polls every job, so it is not repeated for each of the results that it has found.
            self.counts.respite = self.counts.waiting;
        } else {
            self.counts.spent += spent;
            // Collecting another thread's wakes one by one costs a cache miss each. Behind a long line of results they
            // can gather first, unless one of them might be a failure.
            let caught_up = spent < ROUND && !P::ENDS_EARLY;
            self.counts.respite = if caught_up { self.counts.waiting / LONG_LINE } else { 0 };
        }
    }

    /// Puts `output` in the ring at `offset`, and gives that back if it is a failure.
    #[inline(always)]
    fn store(results: &mut St::Ring<Out>, counts: &mut Counts, offset: usize, output: Out) -> Option<usize> {
        let failed = P::is_failure(&output);
        *results.gap(offset) = Some(output);
        counts.waiting += 1;
        failed.then_some(offset)
    }

    /// If there was a failure, starts nothing more and drops the jobs whose results would come after it.
    #[inline]
    fn stop_after(&mut self, failure: Option<usize>) {
        let Some(offset) = failure else { return };
        // An earlier stage goes too: its jobs, no longer polled, might hold a lock that ours wait for.
        self.source.set(None);
        if self.policy.cancels() {
            let front = self.counts.front;
            self.jobs.as_mut().cancel::<Fut>(|position| !P::ORDERED || position.wrapping_sub(front) > offset);
        }
    }

    #[inline]
    fn held(&self) -> usize {
        self.jobs.running + self.counts.waiting
    }

    /// Whether a result can be handed over. An unordered ring has no gaps.
    #[inline(always)]
    fn has_result(&mut self) -> bool {
        if P::ORDERED { self.results.is_filled(0) } else { self.counts.waiting > 0 }
    }

    #[inline]
    fn has_room(&self) -> bool {
        let bounds = self.jobs.bounds;
        if P::ORDERED {
            self.jobs.running < bounds.max_running() && self.held() < bounds.max_held()
        } else {
            self.held() < bounds.max_running()
        }
    }

    /// Starts jobs while there is room. `wanted` says that the caller is asking for a result.
    #[inline]
    fn fill(&mut self, wanted: bool, cx: &mut Context<'_>) -> Filled<Out> {
        // A small inline window bounds the starts by itself, and so spares firmware from counting them.
        let counted = St::Bounds::ON_HEAP || self.jobs.bounds.max_held() > ROUND;
        let stop = self.counts.spent + ROUND;
        while self.has_room() {
            let Some(source) = self.source.as_mut().as_pin_mut() else { break };
            if counted && self.counts.spent == stop {
                cx.waker().wake_by_ref();
                return Filled::Waking;
            }
            let Poll::Ready(next) = source.pull(cx) else { return Filled::Waking };
            let Some(item) = next else {
                self.source.set(None);
                break;
            };
            let position = P::ORDERED.then(|| self.counts.front.wrapping_add(self.held()));
            let start = self.jobs.as_mut().start(|| (self.make_job)(item), position, cx.waker());
            if let Some(output) = start {
                let ahead = if P::ORDERED { self.held() } else { self.counts.waiting };
                if wanted && ahead == 0 && !P::is_failure(&output) {
                    return Filled::Direct(output);
                }
                let failure = Self::store(self.results, self.counts, ahead, output);
                self.stop_after(failure);
                // While jobs end at once, more starts would only use memory.
                if wanted && self.counts.waiting > LONG_LINE && self.has_result() {
                    break;
                }
            }
            self.counts.spent += usize::from(counted);
        }
        Filled::Full
    }

    #[inline(always)]
    fn take(&mut self) -> Option<Out> {
        while self.has_result() {
            self.counts.waiting -= 1;
            self.counts.front = self.counts.front.wrapping_add(P::ORDERED.into());
            let output = self.results.pop(self.counts.waiting == 0)?;
            if P::is_failure(&output) && self.policy.cancels() {
                self.counts.waiting = 0;
                *self.results = Ring::empty();
            }
            if let Some(output) = self.policy.screen(output) {
                return Some(output);
            }
        }
        None
    }

    /// Readies the map for its task to return `Pending`.
    #[inline]
    fn park(&mut self, filled: &Filled<Out>, cx: &mut Context<'_>) {
        if let (Filled::Full, Some(source)) = (filled, self.source.as_mut().as_pin_mut()) {
            source.progress(cx);
        }
        self.jobs.park(cx.waker());
        self.counts.spent = 0;
    }
}

impl<S, F, Fut, Out, St, P> Source for ParallelMap<S, F, Fut, Out, St, P>
where
    S: Source,
    F: FnMut(S::Item) -> Fut,
    Fut: Future<Output = Out>,
    St: Storage,
    P: Policy<Out>,
{
    type Item = Out;

    #[inline]
    fn task_polled(self: Pin<&mut Self>) {
        let this = self.project();
        this.jobs.task_polled();
        if let Some(source) = this.source.as_pin_mut() {
            source.task_polled();
        }
    }

    #[inline]
    fn pull(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Out>> {
        let mut this = self.project();
        if this.counts.spent >= BUDGET {
            this.counts.spent = 0;
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        this.counts.spent += 1;
        this.counts.set_working(true);
        if !this.jobs.is_swept() && this.counts.respite > 0 && this.has_result() {
            this.counts.respite -= 1;
        } else {
            this.poll_woken(cx);
        }
        let filled = match this.fill(true, cx) {
            Filled::Direct(output) => {
                this.counts.set_working(false);
                return Poll::Ready(Some(output));
            }
            filled => filled,
        };
        this.counts.set_working(false);
        if let Some(output) = this.take() {
            return Poll::Ready(Some(output));
        }
        if this.jobs.running == 0 && this.source.is_none() {
            let last = this.policy.last_word();
            this.counts.ended = last.is_none();
            return Poll::Ready(last);
        }
        if P::ENDS_EARLY && this.jobs.sweeps() && !this.jobs.is_swept() {
            // The sweep was put off for a result that proved to be a failure, and was held back.
            cx.waker().wake_by_ref();
        }
        this.park(&filled, cx);
        Poll::Pending
    }

    fn progress(self: Pin<&mut Self>, cx: &mut Context<'_>) {
        let mut this = self.project();
        this.counts.set_working(true);
        this.poll_woken(cx);
        let filled = this.fill(false, cx);
        this.counts.set_working(false);
        this.park(&filled, cx);
    }

    fn remaining(&self) -> (usize, Option<usize>) {
        let (least, most) = self.source.as_ref().map_or((0, Some(0)), S::remaining);
        let held = self.running() + self.waiting() + usize::from(self.policy.is_holding());
        let least = least.saturating_add(held);
        (if P::ENDS_EARLY { least.min(1) } else { least }, most.and_then(|most| most.checked_add(held)))
    }
}

stream_from_source!([S, F, Fut, Out, St: Storage, P] ParallelMap<S, F, Fut, Out, St, P>);

impl<S, F, Fut, Out, St: Storage, P> FusedStream for ParallelMap<S, F, Fut, Out, St, P>
where
    Self: Source,
{
    fn is_terminated(&self) -> bool {
        self.counts.ended
    }
}

impl<S, F, Fut, Out, St: Storage, P> fmt::Debug for ParallelMap<S, F, Fut, Out, St, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ParallelMap")
            .field("limit", &self.jobs.bounds.max_running())
            .field("running", &self.running())
            .field("waiting", &self.waiting())
            .finish_non_exhaustive()
    }
}
