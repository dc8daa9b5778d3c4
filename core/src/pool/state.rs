//! Who gets slots next. Everything here runs under the pool's lock.

use super::Priority;
use crate::wait::{AcquireError, Queue};

/// One lane for each [`Priority`], highest first, and a last one for those who wait until the pool is idle.
pub(super) const LANES: usize = IDLE_LANE + 1;
pub(super) const IDLE_LANE: usize = Priority::Low as usize + 1;

pub(super) type Lanes<'a> = Queue<'a, Ticket, LANES>;

/// What a waiter wants, and then what it got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ticket {
    Slots(usize),
    /// Holds [`State::lulls`] as it was when the wait began.
    Lull(usize),
    Answered(Answer),
}

impl Ticket {
    #[inline]
    pub(super) fn answer(self) -> Option<Answer> {
        if let Self::Answered(answer) = self { Some(answer) } else { None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Answer {
    Granted,
    /// Holds the limit at the time.
    TooLarge(usize),
    Closed,
}

impl Answer {
    #[inline]
    pub(super) fn for_weight(self, weight: usize) -> Result<(), AcquireError> {
        match self {
            Self::Granted => Ok(()),
            Self::TooLarge(limit) => Err(AcquireError::TooLarge { asked: weight as u64, most: limit as u64 }),
            Self::Closed => Err(AcquireError::Closed),
        }
    }
}

pub(super) struct State {
    pub limit: usize,
    /// Slots granted and not yet released. After a shrink this may be above the limit.
    pub held: usize,
    /// How often the pool has fallen idle with someone waiting for that. It lets each of them be told even if the
    /// pool is busy again before the last one is.
    pub lulls: usize,
    pub paused: bool,
    pub closed: bool,
}

impl State {
    pub const fn new(limit: usize) -> Self {
        Self { limit, held: 0, lulls: 0, paused: false, closed: false }
    }

    /// Answers a newcomer and takes its slots, unless it has to wait.
    #[inline]
    pub fn admit(&mut self, lanes: &Lanes<'_>, weight: usize, priority: Priority) -> Option<Answer> {
        let first_in_line = first_occupied(lanes).is_none_or(|lane| lane > priority as usize);
        let answer = self.answer(weight, first_in_line)?;
        self.commit(answer, weight);
        Some(answer)
    }

    /// Answers one waiter, if one can be answered, and tells whether another can.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn serve(&mut self, lanes: &mut Lanes<'_>) -> bool {
        let mut served = false;
        while let Some((lane, answer, weight)) = self.next(lanes) {
            if served {
                return true;
            }
            self.commit(answer, weight);
            if let Some(ticket) = lanes.front(lane) {
                *ticket = Ticket::Answered(answer);
            }
            lanes.pop_front(lane);
            served = true;
        }
        false
    }

    /// The lane whose front waiter can be answered now, with the answer and its weight.
    #[inline]
    pub fn next(&mut self, lanes: &mut Lanes<'_>) -> Option<(usize, Answer, usize)> {
        if let Some(&mut Ticket::Lull(began)) = lanes.front(IDLE_LANE) {
            if self.is_idle(lanes) {
                self.lulls = self.lulls.wrapping_add(1);
            }
            if began != self.lulls {
                return Some((IDLE_LANE, Answer::Granted, 0));
            }
        }
        let lane = first_occupied(lanes)?;
        let Ticket::Slots(weight) = *lanes.front(lane)? else { return None };
        Some((lane, self.answer(weight, true)?, weight))
    }

    #[inline]
    fn answer(&self, weight: usize, first_in_line: bool) -> Option<Answer> {
        if self.closed {
            Some(Answer::Closed)
        } else if weight > self.limit {
            Some(Answer::TooLarge(self.limit))
        } else {
            (first_in_line && !self.paused && self.held <= self.limit - weight).then_some(Answer::Granted)
        }
    }

    #[inline]
    fn commit(&mut self, answer: Answer, weight: usize) {
        if answer == Answer::Granted {
            self.held += weight;
        }
    }

    #[inline]
    pub fn is_idle(&self, lanes: &Lanes<'_>) -> bool {
        self.held == 0 && first_occupied(lanes).is_none()
    }

    /// Whether a newcomer of normal priority has others to wait behind.
    #[inline]
    pub fn is_crowded(&self, lanes: &Lanes<'_>) -> bool {
        !self.closed && (lanes.len(Priority::Normal as usize) > 0 || lanes.len(Priority::High as usize) > 0)
    }

    /// The free slots, if their number is all that decides a request.
    #[inline]
    pub fn plainly_free(&self, lanes: &Lanes<'_>) -> Option<usize> {
        let plain = !self.paused && !self.closed && (0..LANES).all(|lane| lanes.len(lane) == 0);
        self.limit.checked_sub(self.held).filter(|_| plain)
    }
}

/// The highest class in which someone waits for slots.
#[inline]
fn first_occupied(lanes: &Lanes<'_>) -> Option<usize> {
    (0..IDLE_LANE).find(|&lane| lanes.len(lane) != 0)
}
