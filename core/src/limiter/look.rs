//! When a waiter looks at the line again, and how it tells that the first has stopped.
//!
//! A first waiter that is overdue is either late like everyone else, or no longer polled. To tell which, a waiter
//! behind it looks twice, a *grace* apart. The executor ran in between, so a waiter whose timer had fired by the first look
//! and who has still not been polled is taken out of line. It joins the back if it is polled again.

use super::meter::{Moment, Tally, reading};
use super::wide::later;
use crate::Clock;
use crate::wait::{Place, Queue};

/// A waiter, as the others see it.
pub(super) struct Ticket<T> {
    pub(super) cost: T,
    /// The cost of those ahead, when this waiter joined or was last reviewed.
    pub(super) place: T,
    /// That, plus the line's `left` at the time.
    pub(super) number: T,
    /// When this waiter should next be polled. It has been woken, or has a timer for no later than this.
    pub(super) due: u64,
}

impl<T: Tally> Ticket<T> {
    #[inline]
    pub(super) fn new(cost: T) -> Self {
        Self { cost, place: T::ZERO, number: T::ZERO, due: 0 }
    }
}

/// The time of looks, which leaves out the clock's steps back. No look then seems later than a poll that came after it.
pub(super) struct SteadyTime {
    reading: u64,
    /// The sum of the clock's steps forward, wrapping.
    passed: u64,
}

impl SteadyTime {
    pub(super) const START: Self = Self { reading: 0, passed: 0 };

    /// Moves on with `clock`, and gives its reading.
    #[inline]
    pub(super) fn follow(&mut self, clock: &impl Clock) -> u64 {
        let now = reading(clock);
        (self.reading, self.passed) = (now, self.passed.wrapping_add(now.saturating_sub(self.reading)));
        now
    }

    /// Whether the first waiter's timer had fired by the caller's last look, a grace or more ago. If not, this is a look.
    #[inline]
    pub(super) fn has_stopped<T>(&self, queue: &mut Queue<'_, Ticket<T>>, at: &Moment, last_look: &mut u64) -> bool {
        let looked = at.now.saturating_sub(self.passed.wrapping_sub(*last_look));
        if looked >= at.lately {
            return false;
        }
        let stopped = queue.front(0).is_some_and(|first| later(first.due, at.slack) <= looked);
        if !stopped {
            *last_look = self.passed;
        }
        stopped
    }
}

/// One waiter's looks.
#[derive(Default)]
pub(super) struct Looks {
    /// Its last look for overdue waiters.
    last: u64,
    /// What its timer is set for.
    pub(super) next: u64,
    /// How much more than a grace it leaves between looks while the line is moving.
    patience: u64,
    /// Whether it has passed a waiter over in this poll.
    passing: bool,
}

impl Looks {
    /// For a waiter that is about to join the line.
    #[inline]
    pub(super) fn begin(&mut self, time: &SteadyTime) {
        self.last = time.passed;
    }

    /// Whether the first waiter is to be passed over.
    #[inline]
    pub(super) fn finds_stopped<T>(
        &mut self,
        queue: &mut Queue<'_, Ticket<T>>,
        at: &Moment,
        time: &SteadyTime,
    ) -> bool {
        let stopped = time.has_stopped(queue, at, &mut self.last);
        self.passing |= stopped;
        stopped
    }

    /// When a waiter whose projected turn is `turn` must be polled again.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(super) fn plan<T>(&mut self, place: &mut Place<'_, Ticket<T>>, at: &Moment, rank: usize, turn: u64) -> u64 {
        let (passing, queued) = (core::mem::take(&mut self.passing), place.is_queued());
        let has_fired = queued && self.next <= at.now;
        let Some(first) = place.front(0).filter(|_| rank > 0) else { return turn };
        // Once the clock has stepped back, the first may have its tokens and yet not be due.
        if turn <= at.now {
            first.due = first.due.min(at.now);
        }
        let due = if passing || first.due < at.lately {
            at.soon
        } else if rank == 1 {
            turn.max(at.soon)
        } else {
            self.patiently(at, turn, has_fired)
        };
        // A timer that has yet to fire is not put off, or other polls could keep a second look from coming.
        if queued && !has_fired { due.min(self.next) } else { due }
    }

    /// Many waiters can be due at once. If all kept looking every grace, they would slow the line that they wait for.
    #[inline]
    fn patiently(&mut self, at: &Moment, turn: u64, has_fired: bool) -> u64 {
        if turn > at.soon {
            self.patience = 0;
            return turn;
        }
        let earliest = later(at.soon, self.patience);
        if has_fired {
            self.patience = later(self.patience, earliest - at.now);
        }
        earliest
    }
}
