//! Who goes next, and when each waiter must look again. Everything here runs under the limiter's lock, in O(1).
//!
//! Only the first in line takes tokens, and only in its own poll. Tokens taken for a waiter that is not running would
//! come out in a burst once it runs again.
//!
//! Every waiter sets its own timer, for its projected turn, so no waiter depends on another being polled. After each
//! change the first two are woken if their timers have become too late. The others are put right as they move up.
//!
//! A first waiter that is overdue is either late like everyone else, or no longer polled. To tell which, a waiter
//! behind it looks twice, a *grace* apart. The executor ran in between, so a waiter whose timer had fired by the first look
//! and who has still not been polled is taken out of line. It joins the back if it is polled again.

use core::task::Waker;

use super::meter::{Meter, Moment, Tally};
use super::wide::later;
use crate::AcquireError;
use crate::wait::{Place, Queue};

/// A waiter, as the others see it.
pub(super) struct Ticket<T> {
    pub(super) cost: T,
    /// The line's `joined` when this waiter joined.
    number: T,
    /// When this waiter should next be polled. It has been woken, or has a timer for no later than this.
    due: u64,
}

impl<T: Tally> Ticket<T> {
    #[inline]
    pub(super) fn new(cost: T) -> Self {
        Self { cost, number: T::ZERO, due: 0 }
    }
}

/// What a waiter keeps to itself.
pub(super) struct Request {
    /// The latest turn that is accepted. Until the first poll it is counted from that poll.
    latest: u64,
    /// When this waiter last looked for overdue waiters.
    looked: u64,
    /// How much more than a grace it leaves between looks while the line is moving.
    patience: u64,
    pub(super) begun: bool,
    holds: bool,
    /// Noted under the lock, since a waker may panic before the answer reaches the caller.
    pub(super) granted: bool,
}

impl Request {
    #[inline]
    pub(super) fn new(longest: u64, holds: bool) -> Self {
        Self { latest: longest, looked: 0, patience: 0, begun: false, holds, granted: false }
    }
}

/// What came of asking for tokens.
pub(super) enum Answer {
    Granted,
    Refused(AcquireError),
    /// The caller's turn is later than it accepts.
    TooLate {
        now: u64,
        turn: u64,
    },
    /// The caller is in line, and must ask again at this time.
    Wait(u64),
    /// An overdue waiter was taken out of line. Ask again after unlocking.
    Again,
}

pub(super) struct Line<M: Meter> {
    pub(super) meter: M,
    /// The costs of all who ever joined and left, wrapping.
    joined: M::Cost,
    left: M::Cost,
    pub(super) paused_until: u64,
    /// When a caller that does not wait last looked for overdue waiters.
    looked: u64,
    pub(super) closed: bool,
    /// Whether a waiter has left since the first two were last put right.
    unsettled: bool,
}

impl<M: Meter> Line<M> {
    pub(super) const fn new(meter: M) -> Self {
        Self {
            meter,
            joined: M::Cost::ZERO,
            left: M::Cost::ZERO,
            paused_until: 0,
            looked: 0,
            closed: false,
            unsettled: false,
        }
    }

    /// Answers a caller who will not wait.
    #[inline]
    pub(super) fn ask(
        &mut self,
        queue: &mut Queue<'_, Ticket<M::Cost>>,
        at: &Moment,
        cost: M::Cost,
        holds: bool,
    ) -> Answer {
        if let Err(error) = self.admits(cost) {
            return Answer::Refused(error);
        }
        let mut turn = self.turn(at, self.queued(), cost);
        if queue.len(0) > 0 {
            if has_stopped(queue, at, &mut self.looked) {
                self.remove_first(queue);
                return Answer::Again;
            }
            turn = turn.max(at.soon);
        }
        if turn > at.now {
            return Answer::TooLate { now: at.now, turn };
        }
        self.grant(cost, holds)
    }

    /// Answers one poll of a waiter. It is then in line on `Wait` and `Again`, and otherwise out.
    #[inline]
    pub(super) fn poll(
        &mut self,
        place: &mut Place<'_, Ticket<M::Cost>>,
        at: &Moment,
        request: &mut Request,
        waker: &Waker,
    ) -> Answer {
        let (now, cost, rank) = (at.now, place.own().cost, place.rank(0));
        let passed_over = request.begun && !place.is_queued();
        if !request.begun {
            request.begun = true;
            request.latest = later(now, request.latest);
        }
        if !place.is_queued() {
            request.looked = now;
            place.own().number = self.joined;
        } else if rank > 0 && has_stopped(place, at, &mut request.looked) {
            self.remove_first(place);
            return Answer::Again;
        }

        let turn = self.turn(at, self.ahead_of(place, rank), cost);
        let answer = if let Err(error) = self.admits(cost) {
            Answer::Refused(error)
        } else if (rank == 0 && turn <= now) || (passed_over && self.turn(at, M::Cost::ZERO, cost) <= now) {
            // The next in line could not go before now, however early its timer was.
            if let Some(second) = place.second(0).filter(|_| rank == 0) {
                second.due = second.due.max(now);
            }
            request.granted = true;
            self.grant(cost, request.holds)
        } else if turn > request.latest.max(now) {
            Answer::TooLate { now, turn }
        } else {
            let due = next_look(place, at, rank, turn, &mut request.patience).min(request.latest.max(at.soon));
            let joins = !place.is_queued();
            place.wait(0, waker);
            if joins {
                self.joined = self.joined.zip(cost, u64::wrapping_add);
            }
            place.own().due = due;
            return Answer::Wait(due);
        };
        self.leave(place);
        answer
    }

    /// Takes a waiter out of line, if it is in it.
    #[inline]
    pub(super) fn leave(&mut self, place: &mut Place<'_, Ticket<M::Cost>>) {
        if place.leave() {
            self.note_leaving(place.own().cost);
        }
    }

    /// Takes the first waiter out of line and wakes it.
    pub(super) fn remove_first(&mut self, queue: &mut Queue<'_, Ticket<M::Cost>>) {
        if let Some(first) = queue.front(0) {
            self.note_leaving(first.cost);
            queue.pop_front(0);
        }
    }

    #[inline]
    fn note_leaving(&mut self, cost: M::Cost) {
        self.left = self.left.zip(cost, u64::wrapping_add);
        self.unsettled = true;
    }

    /// Settles after a call that brought no turn forward, unless by a waiter's leaving.
    #[inline]
    pub(super) fn settle_if_needed(&mut self, queue: &mut Queue<'_, Ticket<M::Cost>>, at: &Moment) {
        if self.unsettled || queue.front(0).is_some_and(|first| first.due <= at.now) {
            self.settle(queue, at);
        }
    }

    /// Wakes the first waiter if it can go, and either of the first two if its timer is too late.
    pub(super) fn settle(&mut self, queue: &mut Queue<'_, Ticket<M::Cost>>, at: &Moment) {
        self.unsettled = false;
        let Some(first) = queue.front(0) else { return };
        let ahead = first.cost;
        let turn = if self.admits(ahead).is_ok() { self.turn(at, M::Cost::ZERO, ahead) } else { at.now };
        let wake = turn <= at.now || turn < first.due;
        // A waiter whose turn has come stays as overdue as it was.
        if turn > at.now || turn < first.due {
            first.due = turn;
        }
        if wake {
            queue.wake_front(0);
        }

        let Some(second) = queue.second(0) else { return };
        let turn = self.turn(at, ahead, second.cost).max(at.soon);
        if turn < second.due {
            second.due = turn;
            queue.wake_second(0);
        }
    }

    #[inline]
    fn admits(&self, cost: M::Cost) -> Result<(), AcquireError> {
        if self.closed { Err(AcquireError::Closed) } else { self.meter.fits(cost) }
    }

    #[inline]
    fn grant(&mut self, cost: M::Cost, holds: bool) -> Answer {
        if holds {
            self.meter.hold(cost)
        } else {
            self.meter.take(cost)
        }
        Answer::Granted
    }

    fn turn(&self, at: &Moment, ahead: M::Cost, cost: M::Cost) -> u64 {
        self.meter.turn(at.now.max(self.paused_until), ahead, cost)
    }

    #[inline]
    fn queued(&self) -> M::Cost {
        self.joined.zip(self.left, u64::wrapping_sub)
    }

    /// The cost of those ahead of a waiter. It counts all who have left as having been ahead, so it may be too little,
    /// but it is exact for the first two and for a newcomer.
    #[inline]
    fn ahead_of(&self, place: &mut Place<'_, Ticket<M::Cost>>, rank: usize) -> M::Cost {
        let ahead = place.own().number.zip(self.left, u64::wrapping_sub);
        let ahead = ahead.zip(self.queued(), |ahead, queued| if ahead <= queued { ahead } else { 0 });
        place.front(0).filter(|_| rank > 0).map_or(M::Cost::ZERO, |first| ahead.zip(first.cost, u64::max))
    }
}

/// Whether the first waiter's timer had fired by the caller's last look, a grace or more ago. If not, this is a look.
#[inline]
fn has_stopped<T>(queue: &mut Queue<'_, Ticket<T>>, at: &Moment, looked: &mut u64) -> bool {
    if *looked >= at.lately {
        // After the clock has stepped back, the caller would otherwise look once a grace until it had caught up.
        *looked = at.now.min(*looked);
        return false;
    }
    let stopped = queue.front(0).is_some_and(|first| later(first.due, at.slack) <= *looked);
    if !stopped {
        *looked = at.now;
    }
    stopped
}

/// When a waiter whose projected turn is `turn` must be polled again.
#[inline]
fn next_look<T>(place: &mut Place<'_, Ticket<T>>, at: &Moment, rank: usize, turn: u64, patience: &mut u64) -> u64 {
    if rank == 0 {
        return turn;
    }
    if place.front(0).is_some_and(|first| first.due < at.lately) {
        return at.soon;
    }
    if rank == 1 {
        return turn.max(at.soon);
    }
    // Many waiters can be due at once. If all kept looking every grace, they would slow the line that they wait for.
    let earliest = later(at.soon, *patience);
    if place.is_queued() && place.own().due <= at.now {
        *patience = later(*patience, earliest - at.now);
    }
    turn.max(earliest)
}
