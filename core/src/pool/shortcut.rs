//! The way round the lock: for grants while nobody waits, and for refusals.

use core::marker::PhantomData;

use super::state::{Lanes, State};
use crate::sync::atomic::{AtomicUsize, Ordering};
use crate::sync::const_fn;
use crate::wait::Lock;

/// The word's value while the state behind the lock is the truth. Only a holder of the lock changes it from this.
const SHUT: usize = usize::MAX;

/// As [`SHUT`], and a newcomer of normal priority would have to wait behind others.
const CROWDED: usize = SHUT - 1;

/// The number of free slots, which a request takes from and gives to with one compare-and-swap each.
///
/// It is open only while the pool is not paused, closed or over its limit and has no waiter, so nobody barges. While
/// it is open, [`State::held`] is out of date. It is never open without `std`, where it would only cost flash, nor
/// beside any lock but the default and the local one.
pub(super) struct Shortcut<L> {
    free: AtomicUsize,
    /// A copy, which changes only while `free` is `SHUT`.
    limit: AtomicUsize,
    lock: PhantomData<fn() -> L>,
}

impl<L: Lock> Shortcut<L> {
    const IS_USED: bool = L::WORTH_AVOIDING || (L::IS_LOCAL && cfg!(feature = "std"));

    const_fn! {
        pub const fn new(limit: usize) -> Self {
            let free = if limit < CROWDED { limit } else { SHUT };
            Self { free: AtomicUsize::new(free), limit: AtomicUsize::new(limit), lock: PhantomData }
        }
    }

    /// Takes `weight` slots, unless that needs the lock.
    #[inline]
    pub fn take(&self, weight: usize) -> bool {
        self.update(|free| free.checked_sub(weight).filter(|_| free < CROWDED)).is_some()
    }

    /// Whether a newcomer of normal priority would surely have to wait for `weight` slots.
    #[inline]
    pub fn is_short_of(&self, weight: usize) -> bool {
        let is_short = || {
            let free = self.free.load(Ordering::Acquire);
            free < weight || free == CROWDED
        };
        // One slot fits any limit. More must fit the limit that went with the word, or the error is another.
        let fits_and_is_short = |limit| weight <= limit && is_short() && self.limit.load(Ordering::Relaxed) == limit;
        Self::IS_USED && if weight <= 1 { is_short() } else { fits_and_is_short(self.limit.load(Ordering::Acquire)) }
    }

    /// Gives back `weight` slots, unless that needs the lock.
    #[inline]
    pub fn give(&self, weight: usize) -> bool {
        self.update(|free| free.checked_add(weight).filter(|&sum| sum < CROWDED)).is_some()
    }

    /// Under the lock, brings `state` up to date and makes everyone else take the lock too.
    #[inline]
    pub fn shut(&self, state: &mut State) {
        if let Some(free) = self.update(|free| (free < CROWDED).then_some(SHUT)) {
            state.held = state.limit - free;
        } else if Self::IS_USED {
            self.free.store(SHUT, Ordering::Relaxed);
        }
    }

    /// Under the lock, and while it is not open, opens as far as the pool allows.
    #[inline]
    pub fn reopen(&self, state: &State, lanes: &Lanes<'_>) {
        if Self::IS_USED {
            let open = || state.plainly_free(lanes).filter(|&free| free < CROWDED).unwrap_or(SHUT);
            self.limit.store(state.limit, Ordering::Release);
            self.free.store(if state.is_crowded(lanes) { CROWDED } else { open() }, Ordering::Release);
        }
    }

    /// The value that `change` replaced, if it did.
    #[inline]
    fn update(&self, mut change: impl FnMut(usize) -> Option<usize>) -> Option<usize> {
        if Self::IS_USED && L::IS_LOCAL {
            let free = self.free.load(Ordering::Relaxed);
            self.free.store(change(free)?, Ordering::Relaxed);
            return Some(free);
        }
        #[cfg(target_has_atomic = "ptr")]
        if Self::IS_USED {
            return self.free.fetch_update(Ordering::AcqRel, Ordering::Relaxed, change).ok();
        }
        None
    }
}
