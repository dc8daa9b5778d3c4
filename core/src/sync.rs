//! The one place that names atomics, locks and cells, so that `--cfg paceline_loom` can swap in loom's.

#![allow(unused_imports, reason = "which of these are used depends on the features and the target")]

#[cfg(all(not(paceline_loom), feature = "alloc", target_has_atomic = "ptr"))]
pub(crate) use alloc::sync::Arc;
#[cfg(not(paceline_loom))]
pub(crate) use core::sync::atomic;
#[cfg(all(not(paceline_loom), feature = "std"))]
pub(crate) use std::sync::Mutex;

#[cfg(all(not(paceline_loom), target_has_atomic = "ptr"))]
pub(crate) use futures_util::task::AtomicWaker;

#[cfg(paceline_loom)]
pub(crate) use loom::{
    cell::UnsafeCell,
    sync::{Arc, Mutex, atomic},
};

/// Declares a `const fn`, or a plain one under loom, whose types cannot be built in a constant.
macro_rules! const_fn {
    ($(#[$attribute:meta])* $visibility:vis const fn $($rest:tt)*) => {
        #[cfg(not(paceline_loom))]
        $(#[$attribute])* $visibility const fn $($rest)*

        #[cfg(paceline_loom)]
        $(#[$attribute])* $visibility fn $($rest)*
    };
}
pub(crate) use const_fn;

/// `core`'s cell behind loom's interface, in which each access is a call that loom can check.
#[cfg(not(paceline_loom))]
pub(crate) struct UnsafeCell<T>(core::cell::UnsafeCell<T>);

#[cfg(not(paceline_loom))]
impl<T> UnsafeCell<T> {
    #[inline]
    pub(crate) const fn new(value: T) -> Self {
        Self(core::cell::UnsafeCell::new(value))
    }

    #[inline]
    pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}

/// Loom's `AtomicWaker` behind futures-util's interface.
#[cfg(paceline_loom)]
pub(crate) struct AtomicWaker(loom::future::AtomicWaker);

#[cfg(paceline_loom)]
impl AtomicWaker {
    pub(crate) fn new() -> Self {
        Self(loom::future::AtomicWaker::new())
    }

    pub(crate) fn register(&self, waker: &core::task::Waker) {
        self.0.register_by_ref(waker);
    }

    pub(crate) fn wake(&self) {
        self.0.wake();
    }
}
