//! Permits that keep their pool alive, for moving into spawned tasks.

use alloc::sync::Arc;
use core::pin::Pin;
use core::task::{Context, Poll};
use core::{fmt, mem};

use pin_project_lite::pin_project;

use super::{Permit, Pool, PoolAcquire, Priority};
use crate::wait::{AcquireError, DefaultLock, Lock, TryAcquireError};

impl<L: Lock> Pool<L> {
    /// As [`acquire`](Self::acquire), with a permit that borrows nothing. A pool in a `static` does not need this.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use paceline::{Pool, sim::Sim};
    ///
    /// let sim = Sim::new();
    /// let pool = Arc::new(Pool::new(2));
    /// sim.run(async {
    ///     for _ in 0..10 {
    ///         let permit = pool.acquire_owned(1).await.unwrap();
    ///         sim.spawn(async move { drop(permit) });
    ///     }
    ///     pool.idle().await;
    /// })?;
    /// # Ok::<(), paceline::sim::Stalled>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As `acquire`.
    #[inline]
    pub fn acquire_owned<'a>(self: &'a Arc<Self>, weight: usize) -> PoolAcquireOwned<'a, L> {
        PoolAcquireOwned { pool: self, acquire: self.acquire(weight) }
    }

    /// As [`try_acquire`](Self::try_acquire), with a permit that borrows nothing.
    ///
    /// # Errors
    ///
    /// As `try_acquire`.
    #[inline]
    pub fn try_acquire_owned(self: &Arc<Self>, weight: usize) -> Result<OwnedPermit<L>, TryAcquireError<()>> {
        self.try_acquire(weight).map(|permit| OwnedPermit::new(self, permit))
    }
}

/// Slots of a [`Pool`] that is in an `Arc`, held until this is dropped.
#[must_use = "the slots are freed as soon as the permit is dropped"]
pub struct OwnedPermit<L: Lock = DefaultLock> {
    pool: Arc<Pool<L>>,
    weight: usize,
}

impl<L: Lock> OwnedPermit<L> {
    #[inline]
    fn new(pool: &Arc<Pool<L>>, permit: Permit<'_, L>) -> Self {
        Self { pool: pool.clone(), weight: mem::ManuallyDrop::new(permit).weight() }
    }

    /// How many slots this holds.
    pub fn weight(&self) -> usize {
        self.weight
    }
}

impl<L: Lock> Drop for OwnedPermit<L> {
    #[inline]
    fn drop(&mut self) {
        self.pool.release(self.weight);
    }
}

impl<L: Lock> fmt::Debug for OwnedPermit<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnedPermit").field("weight", &self.weight).finish_non_exhaustive()
    }
}

pin_project! {
    /// The future of [`Pool::acquire_owned`]. Dropping it is as dropping a [`PoolAcquire`].
    #[must_use = "futures do nothing unless awaited"]
    pub struct PoolAcquireOwned<'a, L: Lock = DefaultLock> {
        pool: &'a Arc<Pool<L>>,
        #[pin]
        acquire: PoolAcquire<'a, L>,
    }
}

impl<L: Lock> PoolAcquireOwned<'_, L> {
    /// Waits in this class.
    pub fn priority(self, priority: Priority) -> Self {
        Self { acquire: self.acquire.priority(priority), ..self }
    }
}

impl<L: Lock> Future for PoolAcquireOwned<'_, L> {
    type Output = Result<OwnedPermit<L>, AcquireError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        this.acquire.poll(cx).map_ok(|permit| OwnedPermit::new(this.pool, permit))
    }
}

impl<L: Lock> fmt::Debug for PoolAcquireOwned<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PoolAcquireOwned").field(&self.acquire).finish()
    }
}
