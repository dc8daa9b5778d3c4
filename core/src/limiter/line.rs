//! Who goes next, and when each waiter must look again. Everything here runs under the limiter's lock, in O(1).
//!
//! Only the first in line takes tokens, and only in its own poll. Tokens taken for a waiter that is not running would
//! come out in a burst once it runs again.
//!
//! Every waiter sets its own timer, for its projected turn, so no waiter depends on another being polled. After each
//! change the first is woken if its timer has become too late, and a [`Review`] sees to those behind it.

use core::task::Waker;

use super::look::{Looks, SteadyTime, Ticket};
use super::meter::{Meter, Moment, Tally};
use super::review::Review;
use super::wide::later;
use crate::wait::{Place, Queue};
use crate::{AcquireError, BucketState, Clock, Instant};

/// What a waiter keeps to itself.
pub(super) struct Request {
    /// The latest turn that is accepted. Until the first poll it is counted from that poll.
    latest: u64,
    pub(super) looks: Looks,
    begun: bool,
    holds: bool,
    /// Noted under the lock, since a waker may panic before the answer reaches the caller.
    pub(super) granted: bool,
}

impl Request {
    #[inline]
    pub(super) fn new(longest: u64, holds: bool) -> Self {
        Self { latest: longest, looks: Looks::default(), begun: false, holds, granted: false }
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
    pub(super) time: SteadyTime,
    /// When a caller that does not wait last looked for overdue waiters.
    looked: u64,
    pub(super) closed: bool,
    /// Whether the line has moved since it was last settled.
    unsettled: bool,
    review: Review<M::Cost>,
}

impl<M: Meter> Line<M> {
    pub(super) const fn new(meter: M) -> Self {
        Self {
            meter,
            joined: M::Cost::ZERO,
            left: M::Cost::ZERO,
            paused_until: 0,
            time: SteadyTime::START,
            looked: 0,
            closed: false,
            unsettled: false,
            review: Review::SOUND,
        }
    }

    /// Whether it is neither closed nor paused.
    #[inline]
    pub(super) fn is_open(&self, at: &Moment) -> bool {
        !self.closed && self.paused_until <= at.now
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
        if queue.len(0) == 0 || self.admits(cost).is_err() {
            self.ask_alone(at, cost, holds)
        } else if self.time.has_stopped(queue, at, &mut self.looked) {
            self.pass_over(queue, at);
            Answer::Again
        } else {
            Answer::TooLate { now: at.now, turn: self.turn(at, self.queued(), cost).max(at.soon) }
        }
    }

    /// As [`ask`](Self::ask), where nobody waits.
    #[inline]
    pub(super) fn ask_alone(&mut self, at: &Moment, cost: M::Cost, holds: bool) -> Answer {
        match self.admits(cost) {
            Err(error) => Answer::Refused(error),
            Ok(()) if self.is_open(at) && self.meter.is_free(cost) => self.grant(cost, holds),
            Ok(()) => Answer::TooLate { now: at.now, turn: self.turn(at, M::Cost::ZERO, cost) },
        }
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
            request.looks.begin(&self.time);
            (place.own().place, place.own().number) = (self.queued(), self.joined);
        } else if rank > 0 && request.looks.finds_stopped(place, at, &self.time) {
            self.pass_over(place, at);
            return Answer::Again;
        }

        let ahead = self.ahead_of(place, rank);
        let turn = self.turn(at, ahead, cost);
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
            let due = request.looks.plan(place, at, rank, turn).min(request.latest.max(at.soon));
            let joins = !place.is_queued();
            place.wait(0, waker);
            if joins {
                self.joined = self.joined.zip(cost, u64::wrapping_add);
            }
            place.own().due = due;
            self.review.timer_set(ahead);
            if rank > 1 {
                self.find_if_lost(place, ahead);
            }
            return Answer::Wait(due);
        };
        self.leave(place, matches!(answer, Answer::Granted));
        answer
    }

    /// Cancels behind a waiter make it think that it is further forward. Once that shows, a review tells it its place.
    fn find_if_lost(&mut self, place: &mut Place<'_, Ticket<M::Cost>>, ahead: M::Cost) {
        let &mut Ticket { cost, place: told, number, .. } = place.own();
        let first = place.front(0).map_or(M::Cost::ZERO, |first| first.cost);
        if place.second(0).is_some_and(|second| ahead.any_below(first.zip(second.cost, u64::saturating_add)))
            && number != self.left.zip(told, u64::wrapping_add)
        {
            self.review.start(told.zip(cost, u64::saturating_add));
            self.unsettled = true;
        }
    }

    /// Takes a waiter out of line, if it is in it.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(super) fn leave(&mut self, place: &mut Place<'_, Ticket<M::Cost>>, served: bool) {
        if !place.is_queued() {
            return;
        }
        let cost = place.own().cost;
        if !served && place.is_last(0) {
            // It is as if it had never joined, but for the bookmark that its leaving clears.
            (self.joined, self.unsettled) = (self.joined.zip(cost, u64::wrapping_sub), true);
        } else {
            self.note_leaving(cost, (!served).then(|| self.ahead_of(place, place.rank(0))));
        }
        place.leave();
    }

    /// Removes a first waiter that has stopped. The next keeps its place until its own turn, however overdue it is.
    fn pass_over(&mut self, queue: &mut Queue<'_, Ticket<M::Cost>>, at: &Moment) {
        self.remove_first(queue);
        if let Some(next) = queue.front(0)
            && let turn = self.turn(at, M::Cost::ZERO, next.cost)
            && turn > at.now
        {
            next.due = next.due.max(turn);
        }
    }

    /// Takes the first waiter out of line and wakes it.
    pub(super) fn remove_first(&mut self, queue: &mut Queue<'_, Ticket<M::Cost>>) {
        if let Some(first) = queue.front(0) {
            self.note_leaving(first.cost, Some(M::Cost::ZERO));
            queue.pop_front(0);
        }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    fn note_leaving(&mut self, cost: M::Cost, unserved_at: Option<M::Cost>) {
        self.left = self.left.zip(cost, u64::wrapping_add);
        self.review.left(cost, unserved_at);
        self.unsettled = true;
    }

    /// Notes that a change to the meter has brought turns forward by up to `tokens`.
    pub(super) fn hasten(&mut self, tokens: M::Cost) {
        if tokens != M::Cost::ZERO {
            self.review.hasten(M::Cost::ZERO, tokens);
            self.unsettled = true;
        }
    }

    /// Whether [`settle`](Self::settle) has anything to do after a call that brought no turn forward itself.
    #[inline]
    pub(super) fn is_unsettled(&self, queue: &mut Queue<'_, Ticket<M::Cost>>, at: &Moment) -> bool {
        self.unsettled || queue.front(0).is_some_and(|first| first.due <= at.now)
    }

    /// Wakes the first waiter if it can go or its timer is too late. Tells whether the caller must now run a review.
    ///
    /// Moving the line sends a review back to the front. Whoever does that joins in, and so cannot do it for ever.
    pub(super) fn settle(&mut self, queue: &mut Queue<'_, Ticket<M::Cost>>, at: &Moment) -> bool {
        let moved = core::mem::take(&mut self.unsettled);
        if queue.len(0) < 2 {
            self.review = Review::SOUND;
        } else if moved {
            queue.clear_bookmark(0);
        }
        let Some(first) = queue.front(0) else { return false };
        let cost = first.cost;
        let turn = if self.admits(cost).is_ok() { self.turn(at, M::Cost::ZERO, cost) } else { at.now };
        let wake = turn <= at.now || turn < first.due;
        // A waiter whose turn has come stays as overdue as it was.
        if turn > at.now || turn < first.due {
            first.due = turn;
        }
        if wake {
            queue.wake_front(0);
        }
        moved && self.review.reaches(M::Cost::ZERO)
    }

    /// Wakes the next waiter of the review and tells it its place. False once the review is over.
    pub(super) fn review_next(&mut self, queue: &mut Queue<'_, Ticket<M::Cost>>, clock: &impl Clock) -> bool {
        let now = self.time.follow(clock);
        let place = match queue.bookmark(0) {
            Some(last) => Some(last.place.zip(last.cost, u64::saturating_add)),
            None => queue.front(0).map(|first| first.cost),
        };
        if let Some(place) = place.filter(|&place| self.review.reaches(place))
            && let Some(next) = queue.wake_next(0)
        {
            (next.place, next.number, next.due) = (place, self.left.zip(place, u64::wrapping_add), next.due.min(now));
            return true;
        }
        self.review.finish();
        false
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

    #[cfg_attr(not(target_os = "none"), inline)]
    fn turn(&self, at: &Moment, ahead: M::Cost, cost: M::Cost) -> u64 {
        self.meter.turn(at.now.max(self.paused_until), ahead, cost)
    }

    #[inline]
    fn queued(&self) -> M::Cost {
        self.joined.zip(self.left, u64::wrapping_sub)
    }

    /// The cost of those ahead of a waiter. It counts all who have left as having been ahead, so it may be too little,
    /// but it is exact for the first two, for a newcomer and just after a review.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    fn ahead_of(&self, place: &mut Place<'_, Ticket<M::Cost>>, rank: usize) -> M::Cost {
        let ahead = place.own().number.zip(self.left, u64::wrapping_sub);
        let ahead = ahead.zip(self.queued(), |ahead, queued| if ahead <= queued { ahead } else { 0 });
        place.front(0).filter(|_| rank > 0).map_or(M::Cost::ZERO, |first| ahead.zip(first.cost, u64::max))
    }
}

impl Line<BucketState> {
    /// Changes the bucket's rate or its burst. Nobody's turn comes forward by more than the last waiter's.
    pub(super) fn retune<R>(&mut self, now: Instant, change: impl FnOnce(&mut BucketState) -> R) -> R {
        let last_turn = |line: &Self| line.meter.turn(now.as_nanos().max(line.paused_until), line.queued(), 0);
        let before = last_turn(self);
        let result = change(&mut self.meter);
        let sooner = self.meter.earned_in(before.saturating_sub(last_turn(self)));
        self.hasten(if before == u64::MAX { u64::MAX } else { sooner });
        result
    }
}
