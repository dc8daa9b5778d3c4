use core::num::NonZeroUsize;

use super::slots::HeapSlots;
use super::storage::{Bounds, Sealed, Storage};
use crate::LimitError;
use crate::reorder::ring::HeapRing;

/// The size of a map on the heap, for when a plain number is not enough.
///
/// ```
/// use paceline::{Limit, LimitError};
///
/// // 16 jobs run, and up to 1,024 items may pile up behind a slow one.
/// let wide = Limit::new(16).window(1024);
///
/// assert_eq!(Limit::try_new(0), Err(LimitError::ZeroLimit));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Limit {
    jobs: usize,
    window: usize,
    own_wakers: bool,
}

impl Limit {
    /// At most `jobs` run at once. An ordered map's window is four times that.
    ///
    /// # Panics
    ///
    /// If `jobs` is 0.
    #[track_caller]
    #[inline]
    pub const fn new(jobs: usize) -> Self {
        LimitError::assert_limit(jobs);
        Self { jobs, window: jobs.saturating_mul(4), own_wakers: true }
    }

    /// As [`new`](Self::new), for a limit that comes from configuration.
    pub fn try_new(jobs: usize) -> Result<Self, LimitError> {
        LimitError::check_limit(jobs).map(|()| Self::new(jobs))
    }

    /// Lets an ordered map hold up to `window` items, running or finished. An unordered map's window is its limit.
    ///
    /// # Panics
    ///
    /// If `window` is below the limit.
    #[must_use]
    #[track_caller]
    pub fn window(self, window: usize) -> Self {
        match self.try_window(window) {
            Ok(limit) => limit,
            Err(error) => panic!("{error}"),
        }
    }

    /// As [`window`](Self::window), for a window that comes from configuration.
    pub const fn try_window(self, window: usize) -> Result<Self, LimitError> {
        if window < self.jobs {
            return Err(LimitError::WindowBelowLimit { window, limit: self.jobs });
        }
        Ok(Self { window, ..self })
    }

    /// Gives every job the task's own waker, as bare-metal targets and [`Inline`](crate::Inline) always do.
    ///
    /// Embassy's timers accept no other, so its executor needs this on a host. Each wake then polls every job.
    #[must_use]
    pub const fn share_task_waker(self) -> Self {
        Self { own_wakers: false, ..self }
    }
}

macro_rules! heap_storage {
    ($size:ty, |$value:ident| $limit:expr) => {
        impl Storage for $size {}

        impl Sealed for $size {
            type Slots<Fut> = HeapSlots<Fut>;
            type Ring<T> = HeapRing<T>;
            type Bounds = Limit;

            #[inline]
            #[track_caller]
            fn into_bounds(self) -> Limit {
                let $value = self;
                $limit
            }
        }
    };
}

heap_storage!(Limit, |limit| limit);
heap_storage!(usize, |jobs| Limit::new(jobs));
heap_storage!(NonZeroUsize, |jobs| Limit::new(jobs.get()));

impl Bounds for Limit {
    const ON_HEAP: bool = true;

    #[inline]
    fn max_running(self) -> usize {
        self.jobs
    }

    #[inline]
    fn max_held(self) -> usize {
        self.window
    }

    #[inline]
    fn own_wakers(self) -> bool {
        self.own_wakers
    }
}
