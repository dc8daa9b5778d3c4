//! Watched requests for slots or tokens, one at a time or all of a limiter's.

use core::pin::Pin;
use core::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::watch::Stopwatch;
use super::{Event, Observer, Watch};
use crate::debug::debug_by_name;
use crate::{Clock, Limiter};

pin_project! {
    /// The future of [`Watch::acquire`]. Dropping it drops the request, and reports that unless it was answered.
    #[must_use = "futures do nothing unless awaited"]
    pub struct WatchedAcquire<F, C: Clock, O: Observer> {
        #[pin]
        request: F,
        stopwatch: Stopwatch<C, O>,
    }
}

impl<F, C: Clock, O: Observer> WatchedAcquire<F, C, O> {
    pub(super) fn new(watch: Watch<C, O>, request: F) -> Self {
        Self { request, stopwatch: Stopwatch::new(watch) }
    }
}

impl<F: Future<Output = Result<T, E>>, T, E, C: Clock, O: Observer> Future for WatchedAcquire<F, C, O> {
    type Output = Result<T, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let answer = ready!(this.request.poll(cx));
        this.stopwatch.end(Event::answering(&answer));
        Poll::Ready(answer)
    }
}

debug_by_name!([F, C: Clock, O: Observer] WatchedAcquire<F, C, O>);

/// The limiter of [`Watch::limiter`].
#[derive(Clone, Debug)]
pub struct WatchedLimiter<L, C, O> {
    limiter: L,
    watch: Watch<C, O>,
}

impl<L, C, O> WatchedLimiter<L, C, O> {
    pub(super) fn new(watch: Watch<C, O>, limiter: L) -> Self {
        Self { limiter, watch }
    }
}

impl<L: Limiter, C: Clock + Clone, O: Observer + Clone> Limiter for WatchedLimiter<L, C, O> {
    type Error = L::Error;
    type OnRefusal = L::OnRefusal;
    type Acquire<'a>
        = WatchedAcquire<L::Acquire<'a>, C, O>
    where
        Self: 'a;

    fn acquire(&self, cost: u64) -> Self::Acquire<'_> {
        self.watch.acquire(self.limiter.acquire(cost))
    }
}
