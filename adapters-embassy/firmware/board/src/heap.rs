//! The global allocator: embedded-alloc's linked list, the smaller of its two.

use core::alloc::{GlobalAlloc, Layout};
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use embedded_alloc::LlffHeap;

static HEAP: LlffHeap = LlffHeap::empty();
static PEAK: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn init() {
    const SIZE: usize = 2048;
    // Not zeroed at reset, which would be counted against the images that have a heap.
    #[unsafe(link_section = ".uninit.ARENA")]
    static mut ARENA: MaybeUninit<[u8; SIZE]> = MaybeUninit::uninit();

    // SAFETY: nothing else can name the arena, and the heap itself refuses a second start.
    unsafe { HEAP.init(&raw mut ARENA as usize, SIZE) }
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
