//! The strict window that tasks share, on the heap and inline.

#[cfg(feature = "alloc")]
use alloc::collections::VecDeque;

use heapless::Deque;

use super::window_state::{Entry, Window};
use super::{Rate, RateLimiter};
use crate::sync::const_fn;
use crate::{Clock, DefaultLock, Lock};

/// Never more than the rate's tokens in any one period, where a bucket allows its burst on top of the rate.
///
/// A token comes free exactly one period after it was taken, or with [`begin`](RateLimiter::begin), one period after
/// its call finished. The window keeps 16 bytes for each grant of the last period.
///
/// ```
/// use core::time::Duration;
/// use paceline::{Rate, StrictWindow, sim::Sim};
///
/// let sim = Sim::new();
/// let window = StrictWindow::new(Rate::new(2, Duration::from_secs(10)), sim.clock());
/// let granted_at = [(); 5].map(|()| {
///     assert_eq!(sim.run(window.acquire(1)), Ok(Ok(())));
///     sim.elapsed().as_secs()
/// });
/// assert_eq!(granted_at, [0, 0, 10, 10, 20]);
/// ```
#[cfg(feature = "alloc")]
pub type StrictWindow<C, L = DefaultLock> = RateLimiter<Window<VecDeque<Entry>>, C, L>;

/// A strict window with no heap, which remembers the times of `N` grants.
///
/// It is exact if no more than `N` grants fall in one period, as when `N` is the rate's tokens. Beyond that it counts
/// the latest grants as all made at the time of the last, so it may grant late, but never too much.
///
/// ```
/// use paceline::{InlineWindow, Rate, sim::Sim};
///
/// let window = InlineWindow::<_, 4>::new(Rate::per_minute(4), Sim::new().clock());
/// assert!(window.try_acquire(3).is_ok());
/// assert!(window.try_acquire(2).is_err());
/// ```
///
/// An `N` of zero does not compile:
///
/// ```compile_fail,E0080
/// use paceline::{InlineWindow, Rate, sim::Sim};
///
/// InlineWindow::<_, 0>::new(Rate::per_minute(4), Sim::new().clock());
/// ```
pub type InlineWindow<C, const N: usize, L = DefaultLock> = RateLimiter<Window<Deque<Entry, N>>, C, L>;

macro_rules! constructors {
    ($alias:ident $(<$size:ident>)?, $log:expr) => {
        impl<C: Clock $(, const $size: usize)?> $alias<C $(, $size)?> {
            const_fn! {
                /// A window with all its tokens free. It can live in a `static`.
                pub const fn new(rate: Rate, clock: C) -> Self {
                    Self::with_lock(rate, clock)
                }
            }
        }

        impl<C: Clock, $(const $size: usize,)? L: Lock> $alias<C, $($size,)? L> {
            const_fn! {
                /// As `new`, behind the [`Lock`] that the type names.
                pub const fn with_lock(rate: Rate, clock: C) -> Self {
                    Self::from_meter(Window::new(rate, $log), clock)
                }
            }
        }
    };
}

#[cfg(feature = "alloc")]
constructors!(StrictWindow, VecDeque::new());
constructors!(InlineWindow<N>, Deque::new());
