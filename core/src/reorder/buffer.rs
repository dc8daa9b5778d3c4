use core::fmt;

use super::ring::{InlineRing, Ring};
#[cfg(feature = "alloc")]
use {super::ring::HeapRing, crate::LimitError};

/// A reorder buffer on the heap. Its methods are those of [`ReorderBufferIn`].
///
/// ```
/// use paceline::ReorderBuffer;
///
/// let mut packets = ReorderBuffer::new(64);
/// packets.insert(1, "world")?;
/// assert_eq!(packets.pop(), None);
/// packets.insert(0, "hello")?;
/// assert_eq!([packets.pop(), packets.pop()], [Some("hello"), Some("world")]);
/// # Ok::<(), paceline::InsertError<&str>>(())
/// ```
#[cfg(feature = "alloc")]
pub type ReorderBuffer<T> = ReorderBufferIn<HeapRing<T>>;

/// A reorder buffer with a window of `N` and no heap. Its methods are those of [`ReorderBufferIn`].
///
/// ```
/// use paceline::InlineReorderBuffer;
///
/// let mut packets = InlineReorderBuffer::<_, 4>::new();
/// let refused = packets.insert(4, "too far ahead").unwrap_err();
/// assert_eq!(refused.value, "too far ahead");
/// ```
pub type InlineReorderBuffer<T, const N: usize> = ReorderBufferIn<InlineRing<T, N>>;

/// Takes values by sequence number and gives them back in order.
///
/// It accepts the `window` numbers from the next one due. Make one as a `ReorderBuffer` or an
/// [`InlineReorderBuffer`]. Numbers start at 0 and wrap after `u64::MAX`.
#[derive(Clone, Debug)]
pub struct ReorderBufferIn<R> {
    ring: R,
    next: u64,
    window: usize,
    len: usize,
}

#[cfg(feature = "alloc")]
impl<T> ReorderBuffer<T> {
    /// An empty buffer. Its memory follows the furthest number that it has held, up to `window` places.
    ///
    /// # Panics
    ///
    /// If `window` is 0.
    #[track_caller]
    pub const fn new(window: usize) -> Self {
        assert!(window > 0, "{}", LimitError::ZeroWindow.advice());
        Self { ring: HeapRing::EMPTY, next: 0, window, len: 0 }
    }

    /// As [`new`](Self::new), for a window that comes from configuration.
    pub const fn try_new(window: usize) -> Result<Self, LimitError> {
        if window > 0 { Ok(Self::new(window)) } else { Err(LimitError::ZeroWindow) }
    }
}

impl<T, const N: usize> InlineReorderBuffer<T, N> {
    /// An empty buffer. A window of 0 does not compile.
    pub const fn new() -> Self {
        const { assert!(N > 0, "the window is 0: it must be at least 1") };
        Self { ring: InlineRing::EMPTY, next: 0, window: N, len: 0 }
    }
}

impl<T, const N: usize> Default for InlineReorderBuffer<T, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<R: Ring> ReorderBufferIn<R> {
    /// Makes `sequence` the next number due, for a series that does not start at 0.
    #[must_use]
    pub const fn starting_at(mut self, sequence: u64) -> Self {
        self.next = sequence;
        self
    }

    /// Holds `value` until its turn.
    ///
    /// # Errors
    ///
    /// If `sequence` is already held or outside the window. The error gives `value` back.
    pub fn insert(&mut self, sequence: u64, value: R::Item) -> Result<(), InsertError<R::Item>> {
        let ahead = sequence.wrapping_sub(self.next);
        let kind = match usize::try_from(ahead).ok().filter(|&offset| offset < self.window) {
            Some(offset) if self.ring.is_filled(offset) => InsertErrorKind::Duplicate,
            Some(offset) => {
                *self.ring.gap(offset) = Some(value);
                self.len += 1;
                return Ok(());
            }
            None if ahead.cast_signed() < 0 => InsertErrorKind::Passed,
            None => InsertErrorKind::BeyondWindow,
        };
        Err(InsertError { kind, sequence, value })
    }

    /// The next value in order, if it has come.
    pub fn pop(&mut self) -> Option<R::Item> {
        if self.ring.is_filled(0) { self.skip() } else { None }
    }

    /// Moves past the next number even if its value has not come, as for a lost packet.
    pub fn skip(&mut self) -> Option<R::Item> {
        self.next = self.next.wrapping_add(1);
        self.ring.pop(false).inspect(|_| self.len -= 1)
    }

    /// The number that is due next.
    pub const fn next_sequence(&self) -> u64 {
        self.next
    }

    /// How many values are held.
    pub const fn len(&self) -> usize {
        self.len
    }

    /// Whether no value is held.
    pub const fn is_empty(&self) -> bool {
        self.len == 0
    }
}

/// A value that a reorder buffer did not take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct InsertError<T> {
    /// Why not.
    pub kind: InsertErrorKind,
    /// The number that it was offered under.
    pub sequence: u64,
    /// The value, untouched.
    pub value: T,
}

/// Why a reorder buffer did not take a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum InsertErrorKind {
    /// A value with that number is held.
    Duplicate,
    /// That number has been popped or skipped.
    Passed,
    /// That number is a whole window or more ahead of the next one due.
    BeyondWindow,
}

impl<T> fmt::Display for InsertError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.kind {
            InsertErrorKind::Duplicate => "is already in the buffer",
            InsertErrorKind::Passed => "has already been passed",
            InsertErrorKind::BeyondWindow => "is beyond the window: pop or skip first, or widen the window",
        };
        write!(f, "sequence number {} {why}", self.sequence)
    }
}

impl<T: fmt::Debug> core::error::Error for InsertError<T> {}
