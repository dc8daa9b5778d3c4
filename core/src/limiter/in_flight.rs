//! Counting a call from when it finishes.

use core::pin::Pin;
use core::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::wait::Wait;
use super::window_state::{Log, Window};
use super::{Meter, RateLimiter, Rule};
use crate::debug::debug_by_name;
use crate::{AcquireError, Clock, DefaultLock, Lock, TryAcquireError};

/// A meter that is or may hold a strict window.
pub trait Windowed: Meter {}

impl<G: Log> Windowed for Window<G> {}
impl<const N: usize> Windowed for [Rule; N] {}

impl<M: Windowed, C: Clock, L: Lock> RateLimiter<M, C, L> {
    /// As [`acquire`](Self::acquire), but a strict window counts the tokens until one period after the guard is dropped.
    ///
    /// Keep the guard until the reply is in. The request arrived at some time before that, so the server never sees
    /// more than the limit in one period, whatever the network's delays.
    ///
    /// ```
    /// use core::time::Duration;
    /// use paceline::{Clock, Rate, StrictWindow, sim::Sim};
    ///
    /// let sim = Sim::new();
    /// let window = StrictWindow::new(Rate::per_second(1), sim.clock());
    /// sim.run(async {
    ///     let call = window.begin(1).await.unwrap();
    ///     sim.clock().sleep(Duration::from_millis(300)).await;
    ///     drop(call);
    ///     window.acquire(1).await.unwrap();
    /// })?;
    /// assert_eq!(sim.elapsed(), Duration::from_millis(1300));
    /// # Ok::<(), paceline::sim::Stalled>(())
    /// ```
    pub fn begin(&self, cost: M::Cost) -> Begin<'_, M, C, L> {
        Begin { limiter: self, cost, wait: Wait::new(&self.gate, &self.clock, cost, u64::MAX, true) }
    }

    /// As [`begin`](Self::begin), without waiting. While calls are in flight, the wait in `NotYet` is the least possible.
    pub fn try_begin(&self, cost: M::Cost) -> Result<InFlight<'_, M, C, L>, TryAcquireError> {
        self.gate.try_acquire(cost, true, &self.clock).map(|()| InFlight { limiter: self, cost })
    }
}

pin_project! {
    /// The future of [`RateLimiter::begin`].
    ///
    /// It joins the line when first polled. Dropping it takes no tokens, and those behind it move up.
    #[must_use = "futures do nothing unless awaited"]
    pub struct Begin<'a, M: Meter, C: Clock, L: Lock = DefaultLock> {
        limiter: &'a RateLimiter<M, C, L>,
        cost: M::Cost,
        #[pin]
        wait: Wait<'a, M, C, L>,
    }

    impl<M: Meter, C: Clock, L: Lock> PinnedDrop for Begin<'_, M, C, L> {
        fn drop(this: Pin<&mut Self>) {
            let this = this.project();
            // A waker panicked in the poll that was granted, so no guard was made.
            if this.wait.take_grant() {
                drop(InFlight { limiter: this.limiter, cost: *this.cost });
            }
        }
    }
}

impl<'a, M: Meter, C: Clock, L: Lock> Future for Begin<'a, M, C, L> {
    type Output = Result<InFlight<'a, M, C, L>, AcquireError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        ready!(this.wait.as_mut().poll_patiently(cx))?;
        this.wait.take_grant();
        Poll::Ready(Ok(InFlight { limiter: this.limiter, cost: *this.cost }))
    }
}

/// A call that has begun. Its tokens come free one period after this is dropped.
#[must_use = "the call counts as finished once this is dropped"]
pub struct InFlight<'a, M: Meter, C: Clock, L: Lock = DefaultLock> {
    limiter: &'a RateLimiter<M, C, L>,
    cost: M::Cost,
}

impl<M: Meter, C: Clock, L: Lock> Drop for InFlight<'_, M, C, L> {
    fn drop(&mut self) {
        self.limiter.gate.adjust(&self.limiter.clock, |line, _| line.meter.release(self.cost));
    }
}

debug_by_name!([M: Meter, C: Clock, L: Lock] Begin<'_, M, C, L>);
debug_by_name!([M: Meter, C: Clock, L: Lock] InFlight<'_, M, C, L>);
