use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::keep_running::poll_beside;
use crate::source::Source;

pin_project! {
    /// The future of [`for_each`](crate::ParallelMap::for_each). Dropping it drops the body and every job.
    #[must_use = "futures do nothing unless awaited"]
    pub struct ForEach<S, F, Body> {
        #[pin]
        body: Option<Body>,
        #[pin]
        source: S,
        make_body: F,
    }
}

impl<S: Source, F, Body: Future> ForEach<S, F, Body> {
    pub(super) fn new(source: S, make_body: F) -> Self {
        Self { body: None, source, make_body }
    }

    /// The loop of both futures: it ends with the source, or at an error from `begin` or `check`.
    #[inline]
    fn poll_loop<E>(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        begin: impl Fn(&mut F, S::Item) -> Result<Body, E>,
        check: impl Fn(Body::Output) -> Result<(), E>,
    ) -> Poll<Result<(), E>> {
        let mut this = self.project();
        this.source.as_mut().task_polled();
        loop {
            if this.body.is_none() {
                let Some(item) = ready!(this.source.as_mut().pull(cx)) else { return Poll::Ready(Ok(())) };
                this.body.set(Some(begin(this.make_body, item)?));
            }
            if let Some(body) = this.body.as_mut().as_pin_mut() {
                let outcome = ready!(poll_beside(body, this.source.as_mut(), cx));
                this.body.set(None);
                check(outcome)?;
            }
        }
    }
}

impl<S: Source, F: FnMut(S::Item) -> Body, Body: Future<Output = ()>> Future for ForEach<S, F, Body> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_loop::<core::convert::Infallible>(cx, |make_body, item| Ok(make_body(item)), Ok).map(drop)
    }
}

impl<S: fmt::Debug, F, Body> fmt::Debug for ForEach<S, F, Body> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ForEach").field("source", &self.source).finish_non_exhaustive()
    }
}

pin_project! {
    /// The future of [`try_for_each`](crate::ParallelMap::try_for_each). Dropping it drops the body and every job.
    #[must_use = "futures do nothing unless awaited"]
    pub struct TryForEach<S, F, Body> {
        #[pin]
        pub(super) inner: ForEach<S, F, Body>,
    }
}

impl<S, F, Body, T, E> Future for TryForEach<S, F, Body>
where
    S: Source<Item = Result<T, E>>,
    F: FnMut(T) -> Body,
    Body: Future<Output = Result<(), E>>,
{
    type Output = Result<(), E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), E>> {
        self.project().inner.poll_loop(cx, |make_body, item| item.map(make_body), |outcome| outcome)
    }
}

impl<S: fmt::Debug, F, Body> fmt::Debug for TryForEach<S, F, Body> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TryForEach").field(&self.inner).finish()
    }
}
