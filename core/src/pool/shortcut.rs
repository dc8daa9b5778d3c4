//! The way round the lock, for as long as nobody waits.

use core::marker::PhantomData;

use super::state::{Lanes, State};
use crate::sync::atomic::{AtomicUsize, Ordering};
use crate::sync::const_fn;
use crate::wait::Lock;

/// The word's value while the state behind the lock is the truth. Only a holder of the lock changes it from this.
const SHUT: usize = usize::MAX;

/// The number of free slots, which a request takes from and gives to with one compare-and-swap each.
///
/// It is open only while the pool is not paused, closed or over its limit and has no waiter, so nobody barges. While
/// it is open, [`State::held`] is out of date. With a lock that is cheap anyway it is never open.
pub(super) struct Shortcut<L> {
    free: AtomicUsize,
    lock: PhantomData<fn() -> L>,
}

impl<L: Lock> Shortcut<L> {
    const_fn! {
        pub const fn new(free: usize) -> Self {
            Self { free: AtomicUsize::new(free), lock: PhantomData }
        }
    }

    /// Takes `weight` slots, unless that needs the lock.
    #[inline]
    pub fn take(&self, weight: usize) -> bool {
        self.update(|free| free.checked_sub(weight).filter(|_| free != SHUT)).is_some()
    }

    /// Gives back `weight` slots, unless that needs the lock.
    #[inline]
    pub fn give(&self, weight: usize) -> bool {
        self.update(|free| free.checked_add(weight).filter(|&sum| sum != SHUT)).is_some()
    }

    /// Under the lock, brings `state` up to date and makes everyone else take the lock too.
    #[inline]
    pub fn shut(&self, state: &mut State) {
        if let Some(free) = self.update(|free| (free != SHUT).then_some(SHUT)) {
            state.held = state.limit - free;
        }
    }

    /// Under the lock and after [`shut`](Self::shut), opens again if the pool allows.
    #[inline]
    pub fn reopen(&self, state: &State, lanes: &Lanes<'_>) {
        if L::WORTH_AVOIDING
            && let Some(free) = state.plainly_free(lanes)
        {
            self.free.store(free, Ordering::Release);
        }
    }

    /// The value that `change` replaced, if it did.
    #[inline]
    #[allow(unused_variables, reason = "some targets have no compare-and-swap")]
    fn update(&self, change: impl FnMut(usize) -> Option<usize>) -> Option<usize> {
        #[cfg(target_has_atomic = "ptr")]
        if L::WORTH_AVOIDING {
            return self.free.fetch_update(Ordering::AcqRel, Ordering::Relaxed, change).ok();
        }
        None
    }
}
