use core::pin::Pin;
use core::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::watch::Stopwatch;
use super::{Event, Observer, Watch};
use crate::Clock;
use crate::debug::debug_by_name;

pin_project! {
    /// The future of [`Watch::job`], for a job `F` that gives `T`. Dropping it drops the job, and reports that unless
    /// the job had ended.
    #[must_use = "futures do nothing unless awaited"]
    pub struct WatchedJob<F, T, C: Clock, O: Observer> {
        #[pin]
        job: F,
        is_failure: fn(&T) -> bool,
        stopwatch: Stopwatch<C, O>,
    }
}

impl<F, T, C: Clock, O: Observer> WatchedJob<F, T, C, O> {
    pub(super) fn new(watch: Watch<C, O>, job: F, is_failure: fn(&T) -> bool) -> Self {
        Self { job, is_failure, stopwatch: Stopwatch::new(watch) }
    }
}

impl<F: Future<Output = T>, T, C: Clock, O: Observer> Future for WatchedJob<F, T, C, O> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let this = self.project();
        this.stopwatch.start();
        let output = ready!(this.job.poll(cx));
        let failed = (this.is_failure)(&output);
        this.stopwatch.end(if failed { |ran| Event::Failed { ran } } else { |ran| Event::Finished { ran } });
        Poll::Ready(output)
    }
}

debug_by_name!([F, T, C: Clock, O: Observer] WatchedJob<F, T, C, O>);
