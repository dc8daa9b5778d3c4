//! A queue with gaps, over either kind of storage. The map and the public buffer both stand on it.

#[cfg(feature = "alloc")]
use alloc::vec::Vec;

/// A queue of places, each filled or still a gap. Sealed.
pub trait Ring: Sized {
    /// What fills a place.
    type Item;

    /// A ring of gaps, which has not allocated.
    const EMPTY: Self;

    /// The same as [`EMPTY`](Self::EMPTY), for use at run time, where copying a constant takes more code and time.
    fn empty() -> Self;

    /// The place `offset` from the front, unless it is beyond those that exist, which makes it a gap.
    fn place(&mut self, offset: usize) -> Option<&mut Option<Self::Item>>;

    /// The gap `offset` from the front, for filling. The caller stays within the ring's capacity.
    fn gap(&mut self, offset: usize) -> &mut Option<Self::Item>;

    /// Moves past the front place, and gives what was in it. `last` promises that no other place is filled.
    fn pop(&mut self, last: bool) -> Option<Self::Item>;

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
    /// At most `N`, and wrapped when used.
    front: usize,
}

impl<T, const N: usize> InlineRing<T, N> {
    #[cold]
    fn lay_out(&mut self) {
        while self.places.push(None).is_ok() {}
    }
}

/// `index % N` for an index below `2 * N`, with no division, which is a call on the smallest chips.
#[inline(always)]
pub fn wrap<const N: usize>(index: usize) -> usize {
    if N.is_power_of_two() { index % N } else { index.checked_sub(N).unwrap_or(index) }
}

impl<T, const N: usize> Ring for InlineRing<T, N> {
    type Item = T;

    const EMPTY: Self = Self { places: heapless::Vec::new(), front: 0 };

    #[inline]
    fn empty() -> Self {
        Self { places: heapless::Vec::new(), front: 0 }
    }

    #[inline]
    fn place(&mut self, offset: usize) -> Option<&mut Option<T>> {
        self.places.get_mut(wrap::<N>(self.front + offset))
    }

    #[inline]
    fn gap(&mut self, offset: usize) -> &mut Option<T> {
        let index = wrap::<N>(self.front + offset);
        if !self.places.is_full() {
            self.lay_out();
        }
        &mut self.places[index]
    }

    #[inline]
    fn pop(&mut self, _last: bool) -> Option<T> {
        let index = wrap::<N>(self.front);
        self.front = index + 1;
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
impl<T> HeapRing<T> {
    #[cold]
    fn extend_to(&mut self, offset: usize) {
        let front = core::mem::take(&mut self.front);
        match self.places.len() {
            // Made apart from the rest, whose longer way a map of a few items would notice.
            0 => self.places = (0..4).map(|_| None).collect(),
            len => self.places.rotate_left(front & (len - 1)),
        }
        if offset >= self.places.len() {
            self.places.resize_with((offset + 1).next_power_of_two(), || None);
        }
    }
}

#[cfg(feature = "alloc")]
impl<T> Ring for HeapRing<T> {
    type Item = T;

    const EMPTY: Self = Self { places: Vec::new(), front: 0 };

    #[inline]
    fn empty() -> Self {
        Self { places: Vec::new(), front: 0 }
    }

    #[inline]
    fn place(&mut self, offset: usize) -> Option<&mut Option<T>> {
        let len = self.places.len();
        (offset < len).then(|| &mut self.places[(self.front + offset) & (len - 1)])
    }

    #[inline]
    fn gap(&mut self, offset: usize) -> &mut Option<T> {
        if offset >= self.places.len() {
            self.extend_to(offset);
        }
        self.place(offset).expect("the ring was extended")
    }

    #[inline]
    fn pop(&mut self, last: bool) -> Option<T> {
        let index = self.front & self.places.len().wrapping_sub(1);
        // An empty ring starts over, on places that are still in the cache.
        self.front = if last { 0 } else { index + 1 };
        self.places.get_mut(index)?.take()
    }
}
