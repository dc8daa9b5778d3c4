//! What one stage of a pipeline asks of the stage before it.
//!
//! A `Stream` does work only when it is asked for an item. A [`Source`] can also be told to get on with its work
//! while no item is wanted, which is what keeps jobs running behind a full stage or a slow loop body.

use core::ops::DerefMut;
use core::pin::Pin;
use core::task::{Context, Poll};

use futures_core::Stream;
use pin_project_lite::pin_project;

/// A stream that can make progress without yielding an item. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a paceline stage",
    note = "call this on the result of `parallel_map`, `rate_limit` or their kin, with no other combinator between"
)]
pub trait Source {
    /// What it yields.
    type Item;

    /// Says that the task may have been woken since the last call. It comes first in each poll of the task, so that
    /// jobs that share the task's waker are swept once a poll, and not once an item.
    fn task_polled(self: Pin<&mut Self>) {}

    /// As `Stream::poll_next`.
    fn pull(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>>;

    /// Does what work it can, and has the task woken when there is more.
    fn progress(self: Pin<&mut Self>, _cx: &mut Context<'_>) {}

    /// As `Stream::size_hint`.
    fn remaining(&self) -> (usize, Option<usize>);
}

impl<P: DerefMut<Target: Source> + Unpin> Source for Pin<P> {
    type Item = <P::Target as Source>::Item;

    fn task_polled(self: Pin<&mut Self>) {
        self.get_mut().as_mut().task_polled();
    }

    fn pull(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().as_mut().pull(cx)
    }

    fn progress(self: Pin<&mut Self>, cx: &mut Context<'_>) {
        self.get_mut().as_mut().progress(cx);
    }

    fn remaining(&self) -> (usize, Option<usize>) {
        (**self).remaining()
    }
}

pin_project! {
    /// A `Stream` at the head of a pipeline.
    #[derive(Debug)]
    pub struct FromStream<S> {
        #[pin]
        stream: S,
    }
}

impl<S> FromStream<S> {
    pub(crate) fn new(stream: S) -> Self {
        Self { stream }
    }
}

impl<S: Stream> Source for FromStream<S> {
    type Item = S::Item;

    #[inline]
    fn pull(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<S::Item>> {
        self.project().stream.poll_next(cx)
    }

    fn remaining(&self) -> (usize, Option<usize>) {
        self.stream.size_hint()
    }
}

/// An `Iterator` at the head of a pipeline.
#[derive(Debug)]
pub struct FromIter<I>(pub(crate) I);

impl<I> Unpin for FromIter<I> {}

impl<I: Iterator> Source for FromIter<I> {
    type Item = I::Item;

    #[inline]
    fn pull(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<I::Item>> {
        Poll::Ready(self.get_mut().0.next())
    }

    fn remaining(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

/// Implements `Stream` for a type that is a [`Source`].
macro_rules! stream_from_source {
    ([$($generics:tt)*] $stage:ty) => {
        impl<$($generics)*> futures_core::Stream for $stage
        where
            Self: Source,
        {
            type Item = <Self as Source>::Item;

            #[inline]
            fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
                self.as_mut().task_polled();
                self.pull(cx)
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                self.remaining()
            }
        }
    };
}
pub(crate) use stream_from_source;
