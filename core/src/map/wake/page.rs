//! What wakers and their map share: a lock-free record of which slots were woken.
//!
//! The root page holds the head of a stack of [`Link`]s. A wake that finds the stack empty puts its slot there and
//! wakes the task, which is one atomic operation for the common lone wake. Any other wake sets its bit in its page, and
//! the wake that sets a page's first bit pushes the page. The map takes the whole stack at once, so nothing is ever
//! popped and there is no ABA problem.

use core::task::Waker;

use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::sync::{Arc, AtomicWaker};

/// Slots to a page.
pub(super) const SLOTS: usize = usize::BITS as usize;

/// An entry in the stack of wakes. A slot can only be the bottom one.
#[derive(Clone, Copy)]
pub(super) enum Link {
    End,
    Slot(usize),
    Page(usize),
}

impl Link {
    const END: usize = 0;

    #[inline]
    fn pack(self) -> usize {
        match self {
            Self::End => Self::END,
            Self::Slot(slot) => 2 * slot + 1,
            Self::Page(page) => 2 * page + 2,
        }
    }

    #[inline]
    fn unpack(word: usize) -> Self {
        match word {
            Self::END => Self::End,
            _ if word % 2 == 1 => Self::Slot(word / 2),
            _ => Self::Page(word / 2 - 1),
        }
    }
}

/// In three parts, kept on different cache lines: what the map's thread writes (with the `Arc`'s count before it), what
/// is only read, and what wakes write.
#[repr(C)]
pub(super) struct Page {
    /// Set by a job that wakes itself during its first poll, and taken straight after that poll.
    yielded: AtomicBool,
    gap: [u8; 56],
    /// `offsets[i] == i`, for ever. The waker of the page's `i`th slot points at it.
    pub offsets: [u8; SLOTS],
    number: usize,
    /// `None` in the root.
    root: Option<Arc<Page>>,
    /// Used only in the root, and kept in every page so that a small map makes one allocation.
    hub: Hub,
    /// Not zero exactly while the page is on the stack, on its way there, or taken and not yet read.
    bits: AtomicUsize,
    /// The link below this page. Only the wake that set the first bit writes it.
    below: AtomicUsize,
}

#[repr(C)]
struct Hub {
    /// The task that first polled the map. It never changes, so waking it takes no lock.
    first_task: Waker,
    /// Set once another task has polled the map. From then on `latest_task` is the one to wake.
    moved: AtomicBool,
    latest_task: AtomicWaker,
    gap: [u8; 32],
    stack: AtomicUsize,
}

impl Page {
    pub fn root(task: &Waker) -> Arc<Self> {
        Self::new(0, None, task)
    }

    pub fn branch(root: &Arc<Self>, number: usize) -> Arc<Self> {
        Self::new(number, Some(root.clone()), Waker::noop())
    }

    #[inline]
    fn new(number: usize, root: Option<Arc<Self>>, task: &Waker) -> Arc<Self> {
        let hub = Hub {
            stack: AtomicUsize::new(Link::END),
            first_task: task.clone(),
            moved: AtomicBool::new(false),
            latest_task: AtomicWaker::new(),
            gap: [0; 32],
        };
        let offsets = core::array::from_fn(|offset| offset as u8);
        let (bits, below, yielded) = (AtomicUsize::new(0), AtomicUsize::new(Link::END), AtomicBool::new(false));
        Arc::new(Self { gap: [0; 56], offsets, number, bits, below, yielded, root, hub })
    }

    /// Records a wake of this page's slot at `offset`.
    #[inline]
    pub fn wake(&self, offset: usize) {
        let hub = &self.root.as_deref().unwrap_or(self).hub;
        let alone = Link::Slot(self.number * SLOTS + offset).pack();
        let mut top = hub.stack.load(Relaxed);
        if top == Link::END && hub.stack.compare_exchange(Link::END, alone, AcqRel, Relaxed).is_ok() {
            return hub.wake_task();
        }
        if self.bits.fetch_or(1 << offset, AcqRel) != 0 {
            return;
        }
        loop {
            self.below.store(top, Relaxed);
            match hub.stack.compare_exchange_weak(top, Link::Page(self.number).pack(), AcqRel, Relaxed) {
                Ok(Link::END) => return hub.wake_task(),
                Ok(_) => return,
                Err(changed) => top = changed,
            }
        }
    }

    #[inline]
    pub fn note_yield(&self) {
        self.yielded.store(true, Relaxed);
    }

    #[inline]
    pub fn take_yield(&self) -> bool {
        let yielded = self.yielded.load(Relaxed);
        // Written only if set, since wakers on other threads use this cache line.
        if yielded {
            self.yielded.store(false, Relaxed);
        }
        yielded
    }

    /// On the root: whether the stack holds anything. A wake that this misses has woken the task.
    #[inline]
    pub fn has_wakes(&self) -> bool {
        self.hub.stack.load(Relaxed) != Link::END
    }

    /// On the root: empties the stack and gives its top.
    #[inline]
    pub fn take_wakes(&self) -> Link {
        Link::unpack(self.hub.stack.swap(Link::END, AcqRel))
    }

    /// On a page that was taken from the stack: the link below it, and its woken slots.
    #[inline]
    pub fn take_bits(&self) -> (Link, usize) {
        // Read first: once the bits are clear, a wake may push the page again.
        let below = Link::unpack(self.below.load(Relaxed));
        (below, self.bits.swap(0, AcqRel))
    }

    /// On the root: sends future wakes to `task`, and tells whether any has come already.
    #[inline]
    pub fn follow(&self, task: &Waker) -> bool {
        if !self.hub.moved.load(Relaxed) && self.hub.first_task.will_wake(task) {
            return self.has_wakes();
        }
        self.hub.move_to(task)
    }
}

impl Hub {
    #[inline]
    fn wake_task(&self) {
        if self.moved.load(Acquire) { self.latest_task.wake() } else { self.first_task.wake_by_ref() }
    }

    #[cold]
    fn move_to(&self, task: &Waker) -> bool {
        self.latest_task.register(task);
        self.moved.store(true, Release);
        // A write and not a load, so that a racing wake is either seen here or sees the two lines above.
        self.stack.fetch_or(0, AcqRel) != Link::END
    }
}

#[cfg(test)]
mod tests {
    use super::Link;

    /// Only a race puts `End` below a page.
    #[test]
    fn every_kind_of_link_survives_packing() {
        let links = [Link::End, Link::Slot(0), Link::Page(0)].map(|link| Link::unpack(link.pack()));
        assert!(matches!(links, [Link::End, Link::Slot(0), Link::Page(0)]));
    }
}
