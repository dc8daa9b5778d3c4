//! The futures of a [`RateLimiter`](super::RateLimiter).

use core::pin::Pin;
use core::task::{Context, Poll};

use pin_project_lite::pin_project;

use super::Meter;
use super::wait::Wait;
use crate::debug::debug_by_name;
use crate::{AcquireError, Clock, DefaultLock, Lock, TryAcquireError};

pin_project! {
    /// The future of [`RateLimiter::acquire`](super::RateLimiter::acquire).
    ///
    /// It joins the line when first polled. Dropping it takes no tokens, and those behind it move up.
    #[must_use = "futures do nothing unless awaited"]
    pub struct AcquireTokens<'a, M: Meter, C: Clock, L: Lock = DefaultLock> {
        #[pin]
        pub(super) wait: Wait<'a, M, C, L>,
    }
}

impl<M: Meter, C: Clock, L: Lock> Future for AcquireTokens<'_, M, C, L> {
    type Output = Result<(), AcquireError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().wait.poll_patiently(cx)
    }
}

pin_project! {
    /// The future of [`RateLimiter::acquire_within`](super::RateLimiter::acquire_within).
    ///
    /// It joins the line when first polled. Dropping it takes no tokens, and those behind it move up.
    #[must_use = "futures do nothing unless awaited"]
    pub struct AcquireWithin<'a, M: Meter, C: Clock, L: Lock = DefaultLock> {
        #[pin]
        pub(super) wait: Wait<'a, M, C, L>,
    }
}

impl<M: Meter, C: Clock, L: Lock> Future for AcquireWithin<'_, M, C, L> {
    type Output = Result<(), TryAcquireError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().wait.poll_within(cx)
    }
}

debug_by_name!([M: Meter, C: Clock, L: Lock] AcquireTokens<'_, M, C, L>);
debug_by_name!([M: Meter, C: Clock, L: Lock] AcquireWithin<'_, M, C, L>);
