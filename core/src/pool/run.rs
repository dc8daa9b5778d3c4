use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::{Permit, PoolAcquire, Priority};
use crate::wait::{AcquireError, DefaultLock, Lock};

pin_project! {
    /// The future of [`Pool::run`](crate::Pool::run). Dropping it drops the job, and then frees its slot or its place.
    #[must_use = "futures do nothing unless awaited"]
    pub struct PoolRun<'a, F, L: Lock = DefaultLock> {
        // First, so that it is dropped while the slot is still held.
        #[pin]
        job: Option<F>,
        permit: Option<Permit<'a, L>>,
        #[pin]
        acquire: PoolAcquire<'a, L>,
    }
}

impl<'a, F, L: Lock> PoolRun<'a, F, L> {
    #[inline]
    pub(super) fn new(acquire: PoolAcquire<'a, L>, job: F) -> Self {
        Self { job: Some(job), permit: None, acquire }
    }

    /// Waits for the slot in this class.
    #[inline]
    pub fn priority(self, priority: Priority) -> Self {
        Self { acquire: self.acquire.priority(priority), ..self }
    }
}

impl<F: Future, L: Lock> Future for PoolRun<'_, F, L> {
    type Output = Result<F::Output, AcquireError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let Some(job) = this.job.as_mut().as_pin_mut() else { return Poll::Pending };
        // The permit is a local while the job is polled, so that a panic frees the slot even if this future is kept.
        let permit = match this.permit.take() {
            Some(permit) => permit,
            None => ready!(this.acquire.poll(cx))?,
        };
        let Poll::Ready(output) = job.poll(cx) else {
            *this.permit = Some(permit);
            return Poll::Pending;
        };
        this.job.set(None);
        // Not left to the end of the scope, where a waker's panic would leak the value being returned.
        drop(permit);
        Poll::Ready(Ok(output))
    }
}

impl<F, L: Lock> fmt::Debug for PoolRun<'_, F, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolRun").field("running", &self.permit.is_some()).finish_non_exhaustive()
    }
}
