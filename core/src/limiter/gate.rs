//! A line behind its lock, with the lock-free shortcut in front of it. The clock is the caller's.

use core::pin::Pin;
use core::task::{Context, Poll};

use pin_project_lite::pin_project;

use super::line::{Answer, Line, Request};
use super::look::Ticket;
use super::meter::{Meter, Moment, not_yet, reading};
#[cfg(all(feature = "std", target_has_atomic = "64"))]
use super::{meter::Tally, shortcut::Shortcut};
use crate::sync::const_fn;
use crate::time::nanos;
use crate::wait::{Queue, WaitList, Waiter};
use crate::{Clock, Instant, Lock, TryAcquireError};

pub(super) struct Gate<M: Meter, L> {
    #[cfg(all(feature = "std", target_has_atomic = "64"))]
    shortcut: Shortcut,
    list: WaitList<L, Line<M>, Ticket<M::Cost>>,
}

impl<M: Meter, L: Lock> Gate<M, L> {
    const_fn! {
        pub(super) const fn new(meter: M) -> Self {
            Self {
                #[cfg(all(feature = "std", target_has_atomic = "64"))]
                shortcut: Shortcut::new(),
                list: WaitList::new(Line::new(meter)),
            }
        }
    }

    #[inline]
    pub(super) fn try_acquire(&self, cost: M::Cost, holds: bool, clock: &impl Clock) -> Result<(), TryAcquireError> {
        self.ask_briefly(cost, holds, clock).unwrap_or_else(|| self.ask(cost, holds, clock))
    }

    fn ask(&self, cost: M::Cost, holds: bool, clock: &impl Clock) -> Result<(), TryAcquireError> {
        let mut review = self.review(clock);
        loop {
            let answer = self.list.with(|line, queue| {
                let at = &self.enter(line, queue, clock);
                let answer = line.ask(queue, at, cost, holds);
                review.is_due = self.exit(line, queue, at, &answer);
                answer
            });
            if let Some(outcome) = answer.outcome() {
                return outcome;
            }
        }
    }

    /// Reads or changes the line as of now, and wakes those whose turn that brings forward.
    pub(super) fn adjust<R>(&self, clock: &impl Clock, change: impl FnOnce(&mut Line<M>, Instant) -> R) -> R {
        let mut review = self.review(clock);
        self.list.with(|line, queue| {
            let at = &self.enter(line, queue, clock);
            let result = change(line, Instant::from_nanos(at.now));
            review.is_due = line.settle(queue, at);
            result
        })
    }

    /// Reads the meter as of now, and wakes nobody.
    pub(super) fn peek<R>(&self, clock: &impl Clock, read: impl FnOnce(&M) -> R) -> R {
        self.list.with(|line, queue| {
            self.enter(line, queue, clock);
            read(&line.meter)
        })
    }

    pub(super) fn waiting(&self) -> usize {
        self.list.with(|_, queue| queue.len(0))
    }

    pub(super) fn close(&self, clock: &impl Clock) {
        self.list.repeat(|line, queue| {
            if !line.closed {
                self.enter(line, queue, clock);
                line.closed = true;
            }
            line.remove_first(queue);
            queue.len(0) > 0
        });
    }

    /// Brings the meter up to date. The clock is read under the lock, so that the moments come in order.
    fn enter(&self, line: &mut Line<M>, queue: &Queue<'_, Ticket<M::Cost>>, clock: &impl Clock) -> Moment {
        #[cfg(all(feature = "std", target_has_atomic = "64"))]
        if let Some(bucket) = line.meter.as_bucket() {
            self.shortcut.withdraw(bucket);
        }
        let at = Moment::new(reading(clock), nanos(clock.slack()), queue.len(0) > 0);
        line.meter.advance(&at);
        at
    }

    /// Tells whether a review is due.
    #[inline]
    fn exit(&self, line: &mut Line<M>, queue: &mut Queue<'_, Ticket<M::Cost>>, at: &Moment, answer: &Answer) -> bool {
        #[cfg(all(feature = "std", target_has_atomic = "64"))]
        if L::WORTH_AVOIDING
            && line.is_open(at)
            && queue.len(0) == 0
            && let Some(bucket) = line.meter.as_bucket()
        {
            self.shortcut.publish(bucket);
        }
        !matches!(answer, Answer::Again) && line.is_unsettled(queue, at) && line.settle(queue, at)
    }

    #[inline]
    fn review<'a, C: Clock>(&'a self, clock: &'a C) -> ReviewOnDrop<'a, M, C, L> {
        ReviewOnDrop { gate: self, clock, is_due: false }
    }

    #[inline(never)]
    fn run_review(&self, clock: &impl Clock) {
        self.list.repeat(|line, queue| line.review_next(queue, reading(clock)));
    }

    /// Answers the short way while nobody waits, or leaves the answer to the line.
    ///
    /// Where the lock is cheap, as in firmware, a second way would only cost flash.
    #[inline(always)]
    fn ask_briefly(&self, cost: M::Cost, holds: bool, clock: &impl Clock) -> Option<Result<(), TryAcquireError>> {
        if !L::WORTH_AVOIDING {
            return None;
        }
        #[cfg(all(feature = "std", target_has_atomic = "64"))]
        if M::IS_BUCKET {
            return self.shortcut.ask(cost.single()?, clock);
        }
        // Read first, since that takes longer than the rest. With no timers to judge, moments need not come in order.
        let at = &Moment::new(reading(clock), nanos(clock.slack()), false);
        self.list.if_empty(|line| {
            line.meter.advance(at);
            line.ask_alone(at, cost, holds).outcome()
        })?
    }
}

/// Runs a review once the lock is released, even if the first waiter's waker panics.
struct ReviewOnDrop<'a, M: Meter, C: Clock, L: Lock> {
    gate: &'a Gate<M, L>,
    clock: &'a C,
    is_due: bool,
}

impl<M: Meter, C: Clock, L: Lock> Drop for ReviewOnDrop<'_, M, C, L> {
    #[inline]
    fn drop(&mut self) {
        if self.is_due {
            self.gate.run_review(self.clock);
        }
    }
}

impl Answer {
    #[inline]
    fn outcome(&self) -> Option<Result<(), TryAcquireError>> {
        match *self {
            Self::Granted => Some(Ok(())),
            Self::Refused(error) => Some(Err(error.into())),
            Self::TooLate { now, turn } => Some(Err(not_yet(now, turn))),
            Self::Wait(_) | Self::Again => None,
        }
    }
}

pin_project! {
    /// A wait for tokens at a gate, which the public futures wrap.
    pub(super) struct Wait<'a, M: Meter, C: Clock, L: Lock> {
        gate: &'a Gate<M, L>,
        clock: &'a C,
        request: Request,
        #[pin]
        timer: Option<C::Sleep>,
        #[pin]
        waiter: Waiter<'a, L, Line<M>, Ticket<M::Cost>>,
    }

    impl<M: Meter, C: Clock, L: Lock> PinnedDrop for Wait<'_, M, C, L> {
        #[inline]
        fn drop(mut this: Pin<&mut Self>) {
            if this.as_mut().project().waiter.outside().is_none() {
                this.cancel();
            }
        }
    }
}

impl<'a, M: Meter, C: Clock, L: Lock> Wait<'a, M, C, L> {
    #[inline]
    pub(super) fn new(gate: &'a Gate<M, L>, clock: &'a C, cost: M::Cost, request: Request) -> Self {
        Self { gate, clock, request, timer: None, waiter: Waiter::new(&gate.list, Ticket::new(cost)) }
    }

    /// Polls a wait that may be too long for its caller.
    #[inline]
    pub(super) fn poll_within(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), TryAcquireError>> {
        self.poll_answer(cx).outcome().map_or(Poll::Pending, Poll::Ready)
    }

    /// Polls a wait that accepts any turn.
    #[inline]
    pub(super) fn poll_patiently(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), crate::AcquireError>> {
        match self.poll_answer(cx) {
            Answer::Granted => Poll::Ready(Ok(())),
            Answer::Refused(error) => Poll::Ready(Err(error)),
            _ => Poll::Pending,
        }
    }

    /// Whether the line has granted the tokens since this was last asked.
    pub(super) fn take_grant(self: Pin<&mut Self>) -> bool {
        core::mem::take(&mut self.project().request.granted)
    }

    #[inline]
    fn poll_answer(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Answer {
        let this = self.as_mut().project();
        if !this.request.begun
            && let Some(ticket) = this.waiter.outside()
            && let Some(Ok(())) = this.gate.ask_briefly(ticket.cost, this.request.holds, *this.clock)
        {
            return Answer::Granted;
        }
        self.poll_locked(cx)
    }

    fn poll_locked(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Answer {
        let mut this = self.project();
        let (mut answer, mut review) = (Answer::Again, this.gate.review(*this.clock));
        while matches!(answer, Answer::Again) {
            answer = this.waiter.as_mut().with(|line, place| {
                let at = &this.gate.enter(line, place, *this.clock);
                let answer = line.poll(place, at, this.request, cx.waker());
                review.is_due = this.gate.exit(line, place, at, &answer);
                answer
            });
        }

        let Answer::Wait(due) = answer else {
            this.timer.set(None);
            return answer;
        };
        if this.timer.is_none() || this.request.looks.next != due {
            this.request.looks.next = due;
            this.timer.set(Some(this.clock.sleep_until(Instant::from_nanos(due))));
        }
        if this.timer.as_mut().as_pin_mut().is_some_and(|timer| timer.poll(cx).is_ready()) {
            // Looking again in this poll would not show that the executor has run the others.
            this.timer.set(None);
            cx.waker().wake_by_ref();
        }
        answer
    }

    fn cancel(self: Pin<&mut Self>) {
        let this = self.project();
        let mut review = this.gate.review(*this.clock);
        this.waiter.with(|line, place| {
            let at = &this.gate.enter(line, place, *this.clock);
            line.leave(place, false);
            review.is_due = line.settle(place, at);
        });
    }
}
