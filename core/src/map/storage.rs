use super::slots::{Slot, Slots};
use crate::reorder::ring::{InlineRing, Ring};

/// How many jobs a map runs, and where it keeps them: a `usize`, `NonZeroUsize` or `Limit` for the heap, or
/// [`Inline`]. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a limit for a map",
    note = "pass `Inline::<N>::new()`, or with the `alloc` feature a `usize`, `NonZeroUsize` or `Limit`"
)]
pub trait Storage: Sealed {}

/// The part of [`Storage`] that only the engine sees.
pub trait Sealed {
    /// Holds running jobs.
    type Slots<Fut>: Slots<Fut>;
    /// Holds finished results.
    type Ring<T>: Ring<Item = T>;
    /// The numbers, checked.
    type Bounds: Bounds;

    /// Panics at the caller if the numbers cannot work.
    fn into_bounds(self) -> Self::Bounds;
}

/// The numbers that bound a map. They take no space where they are constants.
pub trait Bounds: Copy + Unpin {
    /// Whether [`own_wakers`](Self::own_wakers) can ever hold. Where it cannot, the code for them compiles away.
    const ON_HEAP: bool;

    /// The limit.
    fn max_running(self) -> usize;
    /// An ordered map's window.
    fn max_held(self) -> usize;
    /// Whether each job should get a waker of its own, where the target has them.
    fn own_wakers(self) -> bool;
}

/// Storage inside the map itself, with no heap: `N` jobs run, and an ordered map's window is `WINDOW`.
///
/// Every job gets the task's own waker, so each wake polls them all. That suits limits up to a few dozen.
///
/// ```
/// use futures_util::StreamExt;
/// use paceline::{Inline, prelude::*, sim::Sim};
///
/// let squares = (1..4).parallel_map_ordered(Inline::<2, 8>::new(), |n| async move { n * n });
/// assert_eq!(Sim::new().run(squares.collect()), Ok(vec![1, 4, 9]));
/// ```
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Inline<const N: usize, const WINDOW: usize = N>;

impl<const N: usize, const WINDOW: usize> Inline<N, WINDOW> {
    /// A limit of 0, or a window below the limit, does not compile.
    pub const fn new() -> Self {
        const {
            assert!(N > 0, "the limit is 0: it must be at least 1");
            assert!(WINDOW >= N, "the window must be at least the limit");
        }
        Self
    }
}

impl<const N: usize, const WINDOW: usize> Default for Inline<N, WINDOW> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize, const WINDOW: usize> Storage for Inline<N, WINDOW> {}

impl<const N: usize, const WINDOW: usize> Sealed for Inline<N, WINDOW> {
    type Slots<Fut> = [Slot<Fut>; N];
    type Ring<T> = InlineRing<T, WINDOW>;
    type Bounds = Self;

    fn into_bounds(self) -> Self {
        self
    }
}

impl<const N: usize, const WINDOW: usize> Bounds for Inline<N, WINDOW> {
    const ON_HEAP: bool = false;

    fn max_running(self) -> usize {
        N
    }

    fn max_held(self) -> usize {
        WINDOW
    }

    fn own_wakers(self) -> bool {
        false
    }
}
