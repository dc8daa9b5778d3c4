//! The `Waker` of one slot of a [`Page`], which costs no allocation of its own.
//!
//! Invariants: a waker's data pointer is derived from `Arc::as_ptr` of a page, and points at `offsets[i]`. That byte
//! holds `i` and is never written, so the pointer tells both its page and its slot. Each waker made by `clone` owns one
//! strong count of the page. The waker that [`borrow`] makes owns none, borrows the page, and is never dropped.

#![allow(unsafe_code)]

use core::mem::{ManuallyDrop, offset_of};
use core::ops::Deref;
use core::task::{RawWaker, RawWakerVTable, Waker};

use super::page::{Page, SLOTS};
use crate::sync::Arc;

static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, wake, wake_by_ref, release);

/// For the borrowed waker of a job's first poll, and never for its clones. Whoever can reach that waker is inside the
/// poll, so a wake is a plain flag that the map reads afterwards. Later polls go without, since `will_wake` must then
/// match the clones that the job has left.
static FIRST_POLL: RawWakerVTable = RawWakerVTable::new(clone, wake, note_yield, release);

/// Wakers cross threads.
const _: () = {
    const fn shareable<T: Send + Sync>() {}
    shareable::<Page>();
};

pub struct Borrowed<'a>(ManuallyDrop<Waker>, &'a Page);

impl Borrowed<'_> {
    /// Follows a first poll that left the job pending, and tells whether it woke itself.
    #[inline]
    pub fn take_yield(&self) -> bool {
        self.1.take_yield()
    }
}

impl Deref for Borrowed<'_> {
    type Target = Waker;

    #[inline]
    fn deref(&self) -> &Waker {
        &self.0
    }
}

#[inline]
pub(super) fn borrow(page: &Arc<Page>, slot: usize, first_poll: bool) -> Borrowed<'_> {
    let vtable = if first_poll { &FIRST_POLL } else { &VTABLE };
    let data = Arc::as_ptr(page).wrapping_byte_add(offset_of!(Page, offsets) + slot % SLOTS);
    // SAFETY: `data` meets the module's invariants, and `Borrowed` neither outlives the page nor drops the waker.
    Borrowed(ManuallyDrop::new(unsafe { Waker::new(data.cast(), vtable) }), page)
}

/// The page and offset that `data` names.
///
/// # Safety
///
/// For this and the functions below, `data` is the pointer of a live waker from this module.
#[inline]
unsafe fn locate(data: *const ()) -> (*const Page, usize) {
    // SAFETY: a live waker keeps its page alive, and the byte is never written.
    let offset = usize::from(unsafe { *data.cast::<u8>() });
    (data.wrapping_byte_sub(offset_of!(Page, offsets) + offset).cast(), offset)
}

unsafe fn clone(data: *const ()) -> RawWaker {
    // SAFETY: the page is alive and came from an `Arc`. The new count belongs to the new waker.
    unsafe { Arc::increment_strong_count(locate(data).0) };
    RawWaker::new(data, &VTABLE)
}

unsafe fn wake(data: *const ()) {
    // SAFETY: the waker is consumed, and its count with it, even if the task's waker panics.
    let (page, offset) = unsafe {
        let (page, offset) = locate(data);
        (Arc::from_raw(page), offset)
    };
    page.wake(offset);
}

unsafe fn wake_by_ref(data: *const ()) {
    // SAFETY: the waker keeps the page alive for this call.
    unsafe {
        let (page, offset) = locate(data);
        (*page).wake(offset);
    }
}

unsafe fn note_yield(data: *const ()) {
    // SAFETY: the waker keeps the page alive for this call.
    unsafe { (*locate(data).0).note_yield() };
}

unsafe fn release(data: *const ()) {
    // SAFETY: the waker is consumed, and its count with it.
    drop(unsafe { Arc::from_raw(locate(data).0) });
}
