//! A strict window's arithmetic: a log of the grants that still count.

use super::Rate;
use super::meter::{Meter, Moment, at_most};
use crate::AcquireError;

/// The [`Meter`] of a strict window, over a log `G` on the heap or inline.
#[derive(Clone, Debug)]
pub struct Window<G> {
    log: G,
    rate: Rate,
    /// The tokens ever logged and ever expired, wrapping. The log holds the difference.
    logged: u64,
    expired: u64,
    /// The tokens of calls that have not finished.
    held: u64,
    last: u64,
}

/// Tokens that stop counting together.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    expires: u64,
    /// The window's `logged` with these tokens in it.
    through: u64,
}

/// A queue of entries, oldest first.
pub trait Log {
    /// Adds an entry if there is room.
    fn push(&mut self, entry: Entry) -> bool;

    /// Removes the oldest entry.
    fn pop(&mut self);

    /// The oldest entry.
    fn oldest(&self) -> Option<Entry>;

    /// The newest entry.
    fn newest(&mut self) -> Option<&mut Entry>;

    /// Every entry, in two runs.
    fn runs(&self) -> (&[Entry], &[Entry]);
}

macro_rules! log_in {
    ([$($generics:tt)*] $deque:ty, $pushed:expr) => {
        impl<$($generics)*> Log for $deque {
            #[inline]
            fn push(&mut self, entry: Entry) -> bool {
                $pushed(self.push_back(entry))
            }

            #[inline]
            fn pop(&mut self) {
                self.pop_front();
            }

            #[inline]
            fn oldest(&self) -> Option<Entry> {
                self.front().copied()
            }

            #[inline]
            fn newest(&mut self) -> Option<&mut Entry> {
                self.back_mut()
            }

            fn runs(&self) -> (&[Entry], &[Entry]) {
                self.as_slices()
            }
        }
    };
}

log_in!([const N: usize] heapless::Deque<Entry, N>, |pushed: Result<(), Entry>| pushed.is_ok());
#[cfg(feature = "alloc")]
log_in!([] alloc::collections::VecDeque<Entry>, |()| true);

impl<G: Log> Window<G> {
    pub(super) const fn new(rate: Rate, log: G) -> Self {
        Self { log, rate, logged: 0, expired: 0, held: 0, last: 0 }
    }

    #[inline]
    fn in_log(&self) -> u64 {
        self.logged.wrapping_sub(self.expired)
    }

    /// When the oldest `tokens` in the log will have expired, or `None` if it holds fewer.
    #[inline]
    fn expiry_of(&self, tokens: u64) -> Option<u64> {
        let too_few = move |entry: &Entry| entry.through.wrapping_sub(self.expired) < tokens;
        let oldest = self.log.oldest()?;
        // The oldest is nearly always enough, which spares the search.
        if too_few(&oldest) { self.first_expiry_after(too_few) } else { Some(oldest.expires) }
    }

    /// The expiry of the first entry after those that are `passed`.
    #[inline(never)]
    fn first_expiry_after(&self, passed: impl Fn(&Entry) -> bool) -> Option<u64> {
        let (older, newer) = self.log.runs();
        [older, newer].into_iter().find_map(|run| run.get(run.partition_point(&passed))).map(|entry| entry.expires)
    }
}

#[cfg(feature = "defmt")]
impl<G: Log> defmt::Format for Window<G> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Window {{ rate: {}, available: {} }}", self.rate, self.balance());
    }
}

impl<G: Log> Meter for Window<G> {
    type Cost = u64;

    #[inline]
    fn fits(&self, cost: u64) -> Result<(), AcquireError> {
        at_most(self.rate.tokens, cost)
    }

    #[inline]
    fn advance(&mut self, moment: &Moment) {
        self.last = self.last.max(moment.now);
        while let Some(entry) = self.log.oldest().filter(|entry| entry.expires <= self.last) {
            self.expired = entry.through;
            self.log.pop();
        }
    }

    #[inline]
    fn is_free(&self, cost: u64) -> bool {
        self.in_log().saturating_add(self.held) <= self.rate.tokens - cost
    }

    /// Tokens come free in order: the log's, the held ones a period from now at the soonest, and then those of the
    /// waiters ahead, each a period after the one that made room for it.
    #[inline]
    fn turn(&self, from: u64, ahead: u64, cost: u64) -> u64 {
        let Rate { tokens: limit, nanos: period } = self.rate;
        let wanted = ahead.saturating_add(cost);
        let whole_periods = if wanted <= limit { 0 } else { (wanted - 1).checked_div(limit).unwrap_or(0) };
        let room_to_keep = limit - (wanted - whole_periods * limit);
        let free_at = match self.in_log().saturating_add(self.held).saturating_sub(room_to_keep) {
            0 => from,
            to_free => self.expiry_of(to_free).unwrap_or(self.last.saturating_add(period)).max(from),
        };
        match whole_periods {
            0 => free_at,
            _ => free_at.max(self.last).saturating_add(whole_periods.saturating_mul(period)),
        }
    }

    #[inline]
    fn take(&mut self, cost: u64) {
        let cost = cost.min(u64::MAX - self.in_log());
        if cost == 0 {
            return;
        }
        self.logged = self.logged.wrapping_add(cost);
        let entry = Entry { expires: self.last.saturating_add(self.rate.nanos), through: self.logged };
        // A full log moves its newest entry's tokens into this one, where they count for longer than they need to.
        let same_time = self.log.newest().is_some_and(|newest| newest.expires == entry.expires);
        if (same_time || !self.log.push(entry))
            && let Some(newest) = self.log.newest()
        {
            *newest = entry;
        }
    }

    fn hold(&mut self, cost: u64) {
        self.held += cost;
    }

    fn release(&mut self, cost: u64) {
        self.held -= cost;
        self.take(cost);
    }

    /// The oldest tokens go, which errs on the strict side whichever call they came from.
    fn give_back(&mut self, tokens: u64) {
        let tokens = tokens.min(self.in_log());
        while self.log.oldest().is_some_and(|entry| entry.through.wrapping_sub(self.expired) <= tokens) {
            self.log.pop();
        }
        self.expired = self.expired.wrapping_add(tokens);
    }

    fn balance(&self) -> u64 {
        self.rate.tokens.saturating_sub(self.in_log()).saturating_sub(self.held)
    }
}
