//! A line behind its lock, with the lock-free shortcut in front of it. The clock is the caller's.

use core::pin::Pin;
use core::task::Waker;

use super::line::{Answer, Line, Request};
use super::look::Ticket;
use super::meter::{Meter, Moment, not_yet, reading};
#[cfg(all(feature = "std", target_has_atomic = "64"))]
use super::{meter::Tally, shortcut::Shortcut};
use crate::sync::const_fn;
use crate::time::nanos;
use crate::wait::{Queue, WaitList, Waiter};
use crate::{Clock, Instant, Lock, TryAcquireError};

pub(super) type GateWaiter<'a, M, L> = Waiter<'a, L, Line<M>, Ticket<<M as Meter>::Cost>>;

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

    #[inline]
    pub(super) fn waiter(&self, cost: M::Cost) -> GateWaiter<'_, M, L> {
        Waiter::new(&self.list, Ticket::new(cost))
    }

    /// Answers one poll of a waiter, and never with `Again`.
    #[inline]
    pub(super) fn poll(
        &self,
        mut waiter: Pin<&mut GateWaiter<'_, M, L>>,
        request: &mut Request,
        waker: &Waker,
        clock: &impl Clock,
    ) -> Answer {
        let (mut answer, mut review) = (Answer::Again, self.review(clock));
        while matches!(answer, Answer::Again) {
            answer = waiter.as_mut().with(|line, place| {
                let at = &self.enter(line, place, clock);
                let answer = line.poll(place, at, request, waker);
                review.is_due = self.exit(line, place, at, &answer);
                answer
            });
        }
        answer
    }

    /// Takes a waiter out of line, if it is in it.
    pub(super) fn cancel(&self, mut waiter: Pin<&mut GateWaiter<'_, M, L>>, clock: &impl Clock) {
        if waiter.as_mut().outside().is_some() {
            return;
        }
        let mut review = self.review(clock);
        waiter.with(|line, place| {
            let at = &self.enter(line, place, clock);
            line.leave(place, false);
            review.is_due = line.settle(place, at);
        });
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
        let at = Moment::new(line.time.follow(clock), nanos(clock.slack()), queue.len(0) > 0);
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
        self.list.repeat(|line, queue| line.review_next(queue, clock));
    }

    /// Answers the short way while nobody waits, or leaves the answer to the line.
    ///
    /// Where the lock is cheap, as in firmware, a second way would only cost flash.
    #[inline(always)]
    pub(super) fn ask_briefly(
        &self,
        cost: M::Cost,
        holds: bool,
        clock: &impl Clock,
    ) -> Option<Result<(), TryAcquireError>> {
        if !L::WORTH_AVOIDING {
            return None;
        }
        #[cfg(all(feature = "std", target_has_atomic = "64"))]
        if M::IS_BUCKET {
            return self.shortcut.ask(cost.single()?, clock);
        }
        // Read first, since that takes longer than the rest. With no timers to judge, moments need not come in order.
        let at = &Moment::new(reading(clock), nanos(clock.slack()), false);
        self.list.if_empty(
            #[inline(always)]
            |line| {
                line.meter.advance(at);
                line.ask_alone(at, cost, holds).outcome()
            },
        )?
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
    pub(super) fn outcome(&self) -> Option<Result<(), TryAcquireError>> {
        match *self {
            Self::Granted => Some(Ok(())),
            Self::Refused(error) => Some(Err(error.into())),
            Self::TooLate { now, turn } => Some(Err(not_yet(now, turn))),
            Self::Wait(_) | Self::Again => None,
        }
    }
}
