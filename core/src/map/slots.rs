//! Numbered places where jobs stay pinned: an array, or pages on the heap.
//!
//! The invariant of the one unsafe block: a pinned slice pins its elements. Nothing here hands out a slot unpinned.

use core::pin::Pin;
#[cfg(feature = "alloc")]
use {alloc::boxed::Box, alloc::vec::Vec};

use pin_project_lite::pin_project;

use crate::reorder::ring::wrap;

pin_project! {
    /// Room for one job.
    #[derive(Debug)]
    #[project = PinnedSlot]
    pub struct Slot<Fut> {
        #[pin]
        pub(super) job: Option<Fut>,
        // With a job, its place in the input. Without, the next vacant slot.
        pub(super) tag: usize,
    }
}

impl<Fut> Slot<Fut> {
    const VACANT: Self = Self { job: None, tag: 0 };

    #[inline]
    pub(super) fn parts(self: Pin<&mut Self>) -> (Pin<&mut Option<Fut>>, &mut usize) {
        let PinnedSlot { job, tag } = self.project();
        (job, tag)
    }
}

/// A table of slots. Sealed.
pub trait Slots<Fut> {
    /// A table with no job in it, which has not allocated.
    const EMPTY: Self;

    /// Makes sure of slot `index`, the one after the highest so far, in a table that will never pass `limit` slots.
    fn extend_to(self: Pin<&mut Self>, _index: usize, _limit: usize) {}

    /// The slot after `index` in a circle that takes in the first `used`.
    #[inline]
    fn after(index: usize, used: usize) -> usize {
        Some(index.wrapping_add(1)).filter(|&next| next < used).unwrap_or(0)
    }

    /// The slot `index`, if there is one.
    fn get(self: Pin<&mut Self>, index: usize) -> Option<Pin<&mut Slot<Fut>>>;
}

#[inline]
#[allow(unsafe_code)]
fn element<T>(slice: Pin<&mut [T]>, index: usize) -> Option<Pin<&mut T>> {
    // SAFETY: the element is not moved, and is pinned again at once. A slice drops its elements in place.
    unsafe { slice.get_unchecked_mut().get_mut(index).map(|element| Pin::new_unchecked(element)) }
}

impl<Fut, const N: usize> Slots<Fut> for [Slot<Fut>; N] {
    const EMPTY: Self = [Slot::VACANT; N];

    /// All `N` are in the circle: a constant bound saves more than passing a vacant slot costs.
    #[inline]
    fn after(index: usize, _used: usize) -> usize {
        wrap::<N>(index.wrapping_add(1))
    }

    #[inline]
    fn get(self: Pin<&mut Self>, index: usize) -> Option<Pin<&mut Slot<Fut>>> {
        element(self, index)
    }
}

/// Slots in pages that are allocated as they are needed and never move.
#[cfg(feature = "alloc")]
#[derive(Debug)]
pub struct HeapSlots<Fut> {
    /// The first page until there is a second, so that a small map allocates no list of them.
    only: Option<Pin<Box<[Slot<Fut>]>>>,
    pages: Vec<Pin<Box<[Slot<Fut>]>>>,
}

#[cfg(feature = "alloc")]
impl<Fut> HeapSlots<Fut> {
    /// Slots to a page: as many as fill a kilobyte, and a power of two.
    const PAGE: usize = (1024 / size_of::<Slot<Fut>>() / 2 + 1).next_power_of_two();

    #[inline(never)]
    fn add_page(&mut self, slots: usize) {
        let mut page = Vec::with_capacity(slots);
        page.resize_with(slots, || Slot::VACANT);
        let page = Box::into_pin(page.into_boxed_slice());
        if self.only.is_none() && self.pages.is_empty() {
            self.only = Some(page);
        } else {
            self.pages.extend(self.only.take().into_iter().chain([page]));
        }
    }
}

#[cfg(feature = "alloc")]
impl<Fut> Slots<Fut> for HeapSlots<Fut> {
    const EMPTY: Self = Self { only: None, pages: Vec::new() };

    #[inline]
    fn extend_to(self: Pin<&mut Self>, index: usize, limit: usize) {
        if index.is_multiple_of(Self::PAGE) {
            self.get_mut().add_page(Self::PAGE.min(limit - index));
        }
    }

    #[inline]
    fn get(self: Pin<&mut Self>, index: usize) -> Option<Pin<&mut Slot<Fut>>> {
        let Self { only, pages } = self.get_mut();
        match pages.get_mut(index / Self::PAGE) {
            Some(page) => element(page.as_mut(), index % Self::PAGE),
            None => element(only.as_mut()?.as_mut(), index),
        }
    }
}
