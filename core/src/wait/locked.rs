//! A value behind any [`Lock`]. The invariant: it is reached only inside a hold, and holds never overlap.

use core::panic::{RefUnwindSafe, UnwindSafe};

use super::Lock;
use crate::sync::{UnsafeCell, const_fn};

/// The lock comes first, in a cache line with the start of the value.
#[repr(C)]
pub(crate) struct Locked<L, T> {
    lock: L,
    value: UnsafeCell<T>,
}

// SAFETY: the lock gives the value to one thread at a time.
unsafe impl<L: Sync, T: Send> Sync for Locked<L, T> {}

impl<L, T> UnwindSafe for Locked<L, T> {}
impl<L, T> RefUnwindSafe for Locked<L, T> {}

impl<L: Lock, T> Locked<L, T> {
    const_fn! {
        pub(crate) const fn new(value: T) -> Self {
            #[cfg(not(paceline_loom))]
            let lock = L::UNLOCKED;
            #[cfg(paceline_loom)]
            let lock = L::unlocked();
            Self { lock, value: UnsafeCell::new(value) }
        }
    }

    #[inline]
    pub(crate) fn with<R>(&self, section: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: the lock is held, and the borrow cannot leave `section`.
        self.lock.hold(
            #[cfg_attr(not(target_os = "none"), inline(always))]
            || self.value.with_mut(|value| section(unsafe { &mut *value })),
        )
    }
}
