use core::cell::RefCell;

use mutex_traits::{ConstInit, ScopedRawMutex};

use crate::debug::debug_by_name;

/// What guards the state of a pool or limiter, and so decides who may share it.
///
/// | Lock | Shared between | Costs |
/// |---|---|---|
/// | [`DefaultLock`] | threads with `std`; cores and interrupts without | a mutex with `std`; a critical section without |
/// | [`CriticalSectionLock`] | threads, cores and interrupts | a critical section |
/// | [`LocalLock`] | the tasks of one thread | a flag |
///
/// Any other lock is one too if it implements `ScopedRawMutex` and `ConstInit` from the
/// [`mutex-traits`](mutex_traits) crate. A lock is held for a bounded time, whatever the number of waiters, and never
/// while a task is woken.
pub trait Lock: Exclusive {}

impl<L: Exclusive> Lock for L {}

/// The working half of [`Lock`], which other crates cannot name.
///
/// The wait list's soundness rests on every implementation in this file: no call of `hold` on one lock may overlap
/// another, even from inside the first.
pub trait Exclusive: Sized {
    #[doc(hidden)]
    #[cfg(not(paceline_loom))]
    const UNLOCKED: Self;

    #[doc(hidden)]
    #[cfg(paceline_loom)]
    fn unlocked() -> Self;

    /// Whether this lock costs enough that a compare-and-swap which avoids it is a gain.
    #[doc(hidden)]
    const WORTH_AVOIDING: bool = false;

    /// Whether this lock is not `Sync`, so that a load and a store do the work of a compare-and-swap beside it.
    #[doc(hidden)]
    const IS_LOCAL: bool = false;

    #[doc(hidden)]
    fn hold<R>(&self, section: impl FnOnce() -> R) -> R;
}

macro_rules! unlocked {
    ($lock:expr) => {
        #[cfg(not(paceline_loom))]
        const UNLOCKED: Self = $lock;

        #[cfg(paceline_loom)]
        fn unlocked() -> Self {
            $lock
        }
    };
}

impl<M: ScopedRawMutex + ConstInit> Exclusive for M {
    unlocked!(M::INIT);

    #[inline]
    fn hold<R>(&self, section: impl FnOnce() -> R) -> R {
        self.with_lock(section)
    }
}

/// The [`Lock`] that suits the build: with `std` a mutex for each pool or limiter, and otherwise a critical section.
pub struct DefaultLock(
    #[cfg(feature = "std")] crate::sync::Mutex<()>,
    #[cfg(not(feature = "std"))] CriticalSectionLock,
);

#[cfg(feature = "std")]
impl Exclusive for DefaultLock {
    unlocked!(Self(crate::sync::Mutex::new(())));

    const WORTH_AVOIDING: bool = true;

    #[inline(always)]
    fn hold<R>(&self, section: impl FnOnce() -> R) -> R {
        // Only a clock or a waker's `clone` can panic in a section, and neither runs in the middle of a change.
        let _guard = self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        section()
    }
}

#[cfg(not(feature = "std"))]
impl Exclusive for DefaultLock {
    unlocked!(Self(CriticalSectionLock::UNLOCKED));

    #[inline]
    fn hold<R>(&self, section: impl FnOnce() -> R) -> R {
        self.0.hold(section)
    }
}

/// A [`Lock`] that interrupt handlers can share. The program must link a [`critical_section`] implementation.
pub struct CriticalSectionLock(critical_section::Mutex<LocalLock>);

impl Exclusive for CriticalSectionLock {
    unlocked!(Self(critical_section::Mutex::new(LocalLock(RefCell::new(())))));

    #[inline]
    fn hold<R>(&self, section: impl FnOnce() -> R) -> R {
        // Critical sections nest, so one alone does not keep out its own holder.
        critical_section::with(|inside| self.0.borrow(inside).hold(section))
    }
}

/// A [`Lock`] for the tasks of one thread. It uses no atomic operation, and what it guards is not `Sync`.
pub struct LocalLock(RefCell<()>);

impl Exclusive for LocalLock {
    unlocked!(Self(RefCell::new(())));

    const IS_LOCAL: bool = true;

    #[inline]
    fn hold<R>(&self, section: impl FnOnce() -> R) -> R {
        let Ok(_guard) = self.0.try_borrow_mut() else { reentered() };
        section()
    }
}

#[cold]
fn reentered() -> ! {
    panic!("a clock or a waker's `clone` used the pool or limiter that called it")
}

debug_by_name!([] DefaultLock);
debug_by_name!([] CriticalSectionLock);
debug_by_name!([] LocalLock);
