//! A queue with gaps, over either kind of storage. The map and the public buffer both stand on it.

#[cfg(feature = "alloc")]
use alloc::vec::Vec;

/// A queue of places, each filled or still a gap. Sealed.
pub trait Ring: Sized {
    /// What fills a place.
    type Item;

    /// A ring of gaps, which has not allocated.
    const EMPTY: Self;

    /// The same as [`EMPTY`](Self::EMPTY), for use at run time.
    #[inline]
    fn empty() -> Self {
        Self::EMPTY
    }

    /// The place `offset` from the front, unless it is beyond those that exist, which makes it a gap.
    fn place(&mut self, offset: usize) -> Option<&mut Option<Self::Item>>;

    /// Makes the places up to `offset` exist. The caller stays within the ring's capacity.
    fn extend_to(&mut self, offset: usize);

    /// Moves past the front place, and gives what was in it. `last` promises that no other place is filled.
    fn pop(&mut self, last: bool) -> Option<Self::Item>;

    /// The gap `offset` from the front, for filling.
    #[inline]
    fn gap(&mut self, offset: usize) -> &mut Option<Self::Item> {
        if self.place(offset).is_none() {
            self.extend_to(offset);
        }
        self.place(offset).expect("the ring was extended")
    }

    /// Whether the place `offset` from the front is filled.
    #[inline]
    fn is_filled(&mut self, offset: usize) -> bool {
        matches!(self.place(offset), Some(Some(_)))
    }
}

/// A ring of `N` places, with no heap. They stay put as it turns, which takes half the instructions of a deque.
#[derive(Clone, Debug)]
pub struct InlineRing<T, const N: usize> {
    /// Empty until the first value comes, and then full.
    places: heapless::Vec<Option<T>, N>,
    front: usize,
}

impl<T, const N: usize> InlineRing<T, N> {
    /// `index % N` for an index below `2 * N`, with no division, which is a call on the smallest chips.
    #[inline(always)]
    fn wrap(index: usize) -> usize {
        if N.is_power_of_two() { index % N } else { index.checked_sub(N).unwrap_or(index) }
    }
}

impl<T, const N: usize> Ring for InlineRing<T, N> {
    type Item = T;

    const EMPTY: Self = Self { places: heapless::Vec::new(), front: 0 };

    /// Copying the constant would write every place, and link `memcpy` for it.
    #[inline]
    fn empty() -> Self {
        Self { places: heapless::Vec::new(), front: 0 }
    }

    #[inline]
    fn place(&mut self, offset: usize) -> Option<&mut Option<T>> {
        self.places.get_mut(Self::wrap(self.front + offset))
    }

    #[cold]
    fn extend_to(&mut self, _offset: usize) {
        while self.places.push(None).is_ok() {}
    }

    #[inline]
    fn pop(&mut self, _last: bool) -> Option<T> {
        let index = self.front;
        self.front = Self::wrap(index + 1);
        self.places.get_mut(index)?.take()
    }
}

/// A ring that grows on the heap. Its length is zero or a power of two, and its places stay put as it turns.
#[cfg(feature = "alloc")]
#[derive(Clone, Debug)]
pub struct HeapRing<T> {
    places: Vec<Option<T>>,
    /// Masked when used.
    front: usize,
}

#[cfg(feature = "alloc")]
impl<T> Ring for HeapRing<T> {
    type Item = T;

    const EMPTY: Self = Self { places: Vec::new(), front: 0 };

    #[inline]
    fn place(&mut self, offset: usize) -> Option<&mut Option<T>> {
        let len = self.places.len();
        (offset < len).then(|| &mut self.places[(self.front + offset) & (len - 1)])
    }

    #[cold]
    fn extend_to(&mut self, offset: usize) {
        let front = core::mem::take(&mut self.front) & self.places.len().saturating_sub(1);
        self.places.rotate_left(front);
        self.places.resize_with((offset + 1).next_power_of_two().max(4), || None);
    }

    #[inline]
    fn pop(&mut self, last: bool) -> Option<T> {
        let index = self.front & self.places.len().saturating_sub(1);
        // An empty ring starts over, on places that are still in the cache.
        self.front = if last { 0 } else { index + 1 };
        self.places.get_mut(index)?.take()
    }
}
