//! Which waiters must set their timers again when their turns come forward.
//!
//! A cancel, a refund or a faster rate leaves timers too late. That harms nobody while the line moves, since whoever
//! reaches the front is woken. But all those ahead of a waiter may have stopped, and they may delay it only by their
//! shares. So a timer may be late by as many tokens as are ahead of it, and by no more.
//!
//! Each time that the line has moved a multiple of 2^k tokens, a *review* wakes those with fewer than 3 x 2^k ahead of
//! them. One with between 2^k and twice that ahead has then set its timer within the last 2^k. A waiter is woken once
//! or twice for each halving of its place, and not at all while no timer can be late.
//!
//! A waiter's *place* is the cost of those ahead of it. With several limits, all of this holds for each.

use super::meter::Tally;

pub(super) struct Review<T> {
    /// The tokens by which the line has moved, wrapping.
    moved: T,
    /// No timer before this place is too late.
    sound: T,
    /// Those before this place have been woken and not polled since, so they have no timer to be late.
    awake: T,
    /// The review that is under way wakes those before this place.
    reach: T,
}

impl<T: Tally> Review<T> {
    /// For a line in which no timer is too late.
    pub(super) const SOUND: Self = Self { moved: T::ZERO, sound: T::MAX, awake: T::ZERO, reach: T::ZERO };

    /// A waiter at `place`, or further back, has set its timer.
    #[inline]
    pub(super) fn timer_set(&mut self, place: T) {
        self.awake = self.awake.zip(place, u64::min);
    }

    /// A waiter has left. If it was not served, `unserved_at` is its place or one before it.
    #[inline]
    pub(super) fn left(&mut self, cost: T, unserved_at: Option<T>) {
        self.awake = self.awake.zip(cost, u64::saturating_sub);
        if let Some(place) = unserved_at {
            return self.hasten(place, cost);
        }
        self.sound = self.sound.zip(cost, u64::saturating_sub);
        self.advance(cost);
    }

    /// Turns from `place` on have come forward by up to `tokens`.
    #[inline]
    pub(super) fn hasten(&mut self, place: T, tokens: T) {
        self.sound = self.sound.zip(place.zip(self.awake, u64::max), u64::min);
        self.advance(tokens);
    }

    /// Counts the line as having moved by `tokens`, and starts a review if one is due.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    fn advance(&mut self, tokens: T) {
        let before = self.moved;
        self.moved = before.zip(tokens, u64::wrapping_add);
        // The highest bit that a sum turns on is the highest power of two whose multiple it passes.
        let reach = before.zip(self.moved, |from, to| if to < from { u64::MAX } else { tripled(to & !from) });
        if self.sound.any_below(reach) {
            self.start(reach);
        }
    }

    /// Starts a review of those before `reach`. They count as woken from now on.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn start(&mut self, reach: T) {
        for known in [&mut self.sound, &mut self.awake, &mut self.reach] {
            *known = known.zip(reach, u64::max);
        }
    }

    /// Whether a review is under way that wakes the waiter at `place`.
    #[inline]
    pub(super) fn reaches(&self, place: T) -> bool {
        place.any_below(self.reach)
    }

    #[inline]
    pub(super) fn finish(&mut self) {
        self.reach = T::ZERO;
    }
}

/// Saturating. A multiplication would link a routine of its own on the smallest chips.
#[inline]
fn tripled(tokens: u64) -> u64 {
    tokens.saturating_add(tokens).saturating_add(tokens)
}
