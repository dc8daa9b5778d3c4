use core::pin::Pin;
use core::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::limiter::Call;
use super::slot::Lease;
use super::{KeyTable, KeyedError, KeyedLimiter};
use crate::debug::debug_by_name;
use crate::limiter::wait::Wait;
use crate::{BucketState, Clock};

pin_project! {
    /// The future of [`KeyedLimiter::acquire`] and [`KeyedLimiter::acquire_within`].
    ///
    /// It joins its key's line when first polled. Dropping it takes no tokens, and those behind it move up.
    #[must_use = "futures do nothing unless awaited"]
    pub struct AcquireKeyed<'a, T: KeyTable, C: Clock> {
        limiter: &'a KeyedLimiter<T, C>,
        key: &'a T::Key,
        cost: u64,
        longest: u64,
        #[pin]
        wait: Option<Wait<'a, BucketState, C, T::Lock>>,
        // Dropped after `wait`, so that the gate is not lent to another key with a waiter still in it.
        lease: Option<Lease<'a, T::Lock>>,
    }
}

impl<'a, T: KeyTable, C: Clock> AcquireKeyed<'a, T, C> {
    #[inline]
    pub(super) fn new(limiter: &'a KeyedLimiter<T, C>, key: &'a T::Key, cost: u64, longest: u64) -> Self {
        Self { limiter, key, cost, longest, wait: None, lease: None }
    }
}

impl<T: KeyTable, C: Clock> Future for AcquireKeyed<'_, T, C> {
    type Output = Result<(), KeyedError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        if this.wait.is_none() {
            let KeyedLimiter { table, clock } = *this.limiter;
            let call = &Call::new(table.quota(this.key), *this.cost, *this.longest)?;
            let Some(lease) = table.admit(this.key, call, clock)? else { return Poll::Ready(Ok(())) };
            let gate = this.lease.insert(lease).gate(call.quota, clock);
            this.wait.set(Some(Wait::new(gate, clock, call.cost, call.longest, false)));
        }
        let Some(wait) = this.wait.as_mut().as_pin_mut() else { return Poll::Pending };
        let outcome = ready!(wait.poll_within(cx));
        this.wait.set(None);
        *this.lease = None;
        Poll::Ready(Ok(outcome?))
    }
}

debug_by_name!([T: KeyTable, C: Clock] AcquireKeyed<'_, T, C>);
