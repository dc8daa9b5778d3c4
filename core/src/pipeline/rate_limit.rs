use core::fmt;
use core::marker::PhantomData;
use core::pin::Pin;
use core::task::{Context, Poll, ready};

use futures_core::FusedStream;
use pin_project_lite::pin_project;

use super::keep_running::poll_beside;
use crate::source::{Source, stream_from_source};
use crate::{Limiter, OnRefusal, Refused};

pin_project! {
    /// The stream of [`rate_limit`](crate::ParallelStreamExt::rate_limit) and
    /// [`rate_limit_by`](crate::ParallelStreamExt::rate_limit_by).
    ///
    /// Dropping it gives up its place with the limiter and drops the item in hand.
    #[must_use = "streams do nothing unless polled"]
    pub struct RateLimit<'a, S, T, L, Acquire, Cost, R> {
        #[pin]
        source: S,
        limiter: &'a L,
        cost: Cost,
        // The item in hand, and the wait for its tokens.
        item: Option<T>,
        #[pin]
        acquire: Option<Acquire>,
        ended: bool,
        on_refusal: PhantomData<fn() -> R>,
    }
}

impl<'a, S, T, L, Acquire, Cost, R> RateLimit<'a, S, T, L, Acquire, Cost, R> {
    pub(super) fn new(source: S, limiter: &'a L, cost: Cost) -> Self {
        Self { source, limiter, cost, item: None, acquire: None, ended: false, on_refusal: PhantomData }
    }

    /// Takes back the item that is waiting for tokens, or that was when the limiter closed.
    pub fn take_item(self: Pin<&mut Self>) -> Option<T> {
        let mut this = self.project();
        this.acquire.set(None);
        this.item.take()
    }
}

impl<'a, S, T, L, Acquire, Cost, R, E> Source for RateLimit<'a, S, T, L, Acquire, Cost, R>
where
    S: Source<Item = T>,
    L: Limiter<Acquire<'a> = Acquire, Error = E>,
    Acquire: Future<Output = Result<(), E>>,
    Cost: FnMut(&T) -> u64,
    R: OnRefusal,
{
    type Item = R::Item<T, E>;

    #[inline]
    fn task_polled(self: Pin<&mut Self>) {
        self.project().source.task_polled();
    }

    #[inline]
    fn pull(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut this = self.project();
        if !*this.ended
            && this.acquire.is_none()
            && let Some(item) = ready!(this.source.as_mut().pull(cx))
        {
            let cost = (this.cost)(this.item.insert(item));
            this.acquire.set(Some(L::acquire(this.limiter, cost)));
        }
        let mut next = None;
        if let Some(acquire) = this.acquire.as_mut().as_pin_mut() {
            let outcome = ready!(poll_beside(acquire, this.source, cx));
            this.acquire.set(None);
            next = this.item.take().and_then(|item| {
                let outcome = match outcome {
                    Ok(()) => Ok(item),
                    Err(error) => Err(Refused { item, error }),
                };
                R::deliver(outcome).map_err(|refused| *this.item = Some(refused.item)).ok()
            });
        }
        *this.ended = next.is_none();
        Poll::Ready(next)
    }

    /// Takes no tokens: ones taken before the item is wanted would let items leave in a bunch.
    fn progress(self: Pin<&mut Self>, cx: &mut Context<'_>) {
        self.project().source.progress(cx);
    }

    fn remaining(&self) -> (usize, Option<usize>) {
        if self.ended {
            return (0, Some(0));
        }
        let most = self.source.remaining().1;
        // A limiter may close at any time.
        (0, most.and_then(|most| most.checked_add(self.item.is_some().into())))
    }
}

stream_from_source!(['a, S, T, L, Acquire, Cost, R] RateLimit<'a, S, T, L, Acquire, Cost, R>);

impl<S, T, L, Acquire, Cost, R> FusedStream for RateLimit<'_, S, T, L, Acquire, Cost, R>
where
    Self: Source,
{
    fn is_terminated(&self) -> bool {
        self.ended
    }
}

impl<S, T, L, Acquire, Cost, R> fmt::Debug for RateLimit<'_, S, T, L, Acquire, Cost, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RateLimit").field("item_in_hand", &self.item.is_some()).finish_non_exhaustive()
    }
}
