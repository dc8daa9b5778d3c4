//! The global allocator: embedded-alloc's linked list, the smaller of its two.

use core::alloc::{GlobalAlloc, Layout};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use embedded_alloc::LlffHeap;

static HEAP: LlffHeap = LlffHeap::empty();
static PEAK: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn init() {
    // SAFETY: the size is not zero, nothing has been allocated yet, and the heap itself refuses a second start.
    unsafe {
        embedded_alloc::init!(HEAP, 2048);
    }
}

/// The bytes in use now.
pub fn used() -> usize {
    HEAP.used()
}

/// The most bytes that have been in use at once.
#[cfg(feature = "heap-peak")]
pub(crate) fn peak() -> usize {
    PEAK.load(Relaxed)
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every call goes to `HEAP` unchanged.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the ones that `HEAP` needs.
        let block = unsafe { HEAP.alloc(layout) };
        if cfg!(feature = "heap-peak") {
            PEAK.store(PEAK.load(Relaxed).max(used()), Relaxed);
        }
        block
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `block` came from `HEAP`.
        unsafe { HEAP.dealloc(block, layout) }
    }
}
