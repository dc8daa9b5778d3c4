//! A queue with gaps, over either kind of storage. The map and the public buffer both stand on it.

/// A queue of places, each filled or still a gap. Sealed.
pub trait Ring: Default {
    /// What fills a place.
    type Item;

    /// How many places there are, gaps included.
    fn places(&self) -> usize;

    /// The place `offset` from the front.
    fn place(&mut self, offset: usize) -> Option<&mut Option<Self::Item>>;

    /// Adds a place at the back. The caller stays within the ring's capacity.
    fn push_place(&mut self, place: Option<Self::Item>);

    /// Takes the front place away.
    fn pop_place(&mut self) -> Option<Self::Item>;

    /// Fills the gap `offset` from the front, adding places up to it.
    #[inline]
    fn put(&mut self, offset: usize, value: Self::Item) {
        if let Some(place) = self.place(offset) {
            *place = Some(value);
            return;
        }
        for _ in self.places()..offset {
            self.push_place(None);
        }
        self.push_place(Some(value));
    }

    /// Whether the place `offset` from the front is filled.
    #[inline]
    fn is_filled(&mut self, offset: usize) -> bool {
        matches!(self.place(offset), Some(Some(_)))
    }

    /// Takes the front value, unless there is a gap there.
    #[inline]
    fn take(&mut self) -> Option<Self::Item> {
        if self.is_filled(0) { self.pop_place() } else { None }
    }
}

macro_rules! ring {
    ($(#[$doc:meta])* $name:ident[$($generics:tt)*][$($arguments:tt)*]($deque:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name<$($generics)*>($deque);

        impl<$($generics)*> Default for $name<$($arguments)*> {
            fn default() -> Self {
                Self::EMPTY
            }
        }

        impl<$($generics)*> $name<$($arguments)*> {
            pub(super) const EMPTY: Self = Self(<$deque>::new());
        }

        impl<$($generics)*> Ring for $name<$($arguments)*> {
            type Item = T;

            #[inline]
            fn places(&self) -> usize {
                self.0.len()
            }

            #[inline]
            fn place(&mut self, offset: usize) -> Option<&mut Option<T>> {
                self.0.get_mut(offset)
            }

            #[inline]
            fn push_place(&mut self, place: Option<T>) {
                let _ = self.0.push_back(place);
            }

            #[inline]
            fn pop_place(&mut self) -> Option<T> {
                self.0.pop_front().flatten()
            }
        }
    };
}

ring! {
    /// A ring of at most `N` places, with no heap.
    InlineRing[T, const N: usize][T, N](heapless::Deque<Option<T>, N>)
}

#[cfg(feature = "alloc")]
ring! {
    /// A ring that grows on the heap.
    HeapRing[T][T](alloc::collections::VecDeque<Option<T>>)
}
