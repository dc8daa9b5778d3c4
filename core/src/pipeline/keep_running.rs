use core::pin::Pin;
use core::task::{Context, Poll};

use pin_project_lite::pin_project;

use crate::source::Source;

pin_project! {
    /// The future of [`keep_running`](crate::ParallelStreamExt::keep_running). Dropping it drops the inner future and
    /// leaves the stream as it is.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless awaited"]
    pub struct KeepRunning<'a, S, F> {
        pub(super) source: &'a mut S,
        #[pin]
        pub(super) future: F,
    }
}

impl<S: Source + Unpin, F: Future> Future for KeepRunning<'_, S, F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let mut source = Pin::new(&mut **this.source);
        source.as_mut().task_polled();
        poll_beside(this.future, source, cx)
    }
}

/// Polls `future`, and lets `source` work while it is pending.
#[inline]
pub(super) fn poll_beside<F: Future>(
    future: Pin<&mut F>,
    source: Pin<&mut impl Source>,
    cx: &mut Context<'_>,
) -> Poll<F::Output> {
    let poll = future.poll(cx);
    if poll.is_pending() {
        source.progress(cx);
    }
    poll
}
