//! A waker for each slot, so that a map polls only the jobs that were woken.
//!
//! Wakers write to a [`Page`] that they share with up to 63 others. [`Bells`] is the map's side: it collects the wakes
//! in batches and hands them out one at a time. A batch is finished before the next is taken, so no job starves.

mod page;
mod waker;

use alloc::vec::Vec;
use core::mem::take;
use core::task::Waker;

use self::page::{Link, Page, SLOTS};
use self::waker::Borrowed;
use crate::sync::Arc;

pub(super) struct Bells {
    root: Arc<Page>,
    /// The pages after the root.
    pages: Vec<Arc<Page>>,
    /// What is left of the batch: `current`, then `then`, then `backlog` from its end.
    current: Woken,
    then: Woken,
    backlog: Vec<Woken>,
    /// New jobs that woke themselves, for the next batch.
    yielded: Woken,
}

/// The woken slots of one page, a bit for each.
#[derive(Clone, Copy, Default)]
struct Woken {
    page: usize,
    bits: usize,
}

impl Woken {
    #[inline]
    fn only(slot: usize) -> Self {
        Self { page: slot / SLOTS, bits: 1 << (slot % SLOTS) }
    }

    /// Field by field: one wide load would stall behind the narrow stores that wrote them.
    #[inline]
    fn take(&mut self) -> Self {
        match take(&mut self.bits) {
            0 => Self::default(),
            bits => Self { page: self.page, bits },
        }
    }
}

impl Bells {
    #[inline]
    pub fn new(task: &Waker) -> Option<Self> {
        let none = Woken::default();
        Some(Self {
            root: Page::root(task),
            pages: Vec::new(),
            current: none,
            then: none,
            backlog: Vec::new(),
            yielded: none,
        })
    }

    /// Makes sure of a waker for `slot`, the one after the highest so far.
    #[inline]
    pub fn extend_to(&mut self, slot: usize) {
        if slot / SLOTS > self.pages.len() {
            self.add_page();
        }
    }

    fn add_page(&mut self) {
        self.pages.push(Page::branch(&self.root, self.pages.len() + 1));
        self.backlog.reserve(self.pages.len() + 1);
    }

    #[inline]
    fn page(&self, number: usize) -> &Arc<Page> {
        self.pages.get(number.wrapping_sub(1)).unwrap_or(&self.root)
    }

    #[inline]
    pub fn waker(&self, slot: usize, first_poll: bool) -> Borrowed<'_> {
        waker::borrow(self.page(slot / SLOTS), slot, first_poll)
    }

    /// Notes that the new job in `slot` woke itself.
    #[inline(always)]
    pub fn note_yield(&mut self, slot: usize) {
        let Woken { page, bits } = Woken::only(slot);
        if self.yielded.bits == 0 || self.yielded.page == page {
            self.yielded = Woken { page, bits: self.yielded.bits | bits };
        } else {
            self.page(page).wake(slot % SLOTS);
        }
    }

    /// Takes the wakes so far as the next batch, unless the last is unfinished. The earliest wake comes first.
    #[inline(always)]
    pub fn collect(&mut self) {
        if self.current.bits != 0 {
            return;
        }
        if self.root.has_wakes() {
            match self.root.take_wakes() {
                Link::Slot(slot) if self.yielded.bits == 0 => self.current = Woken::only(slot),
                top => self.collect_from(top),
            }
        } else if self.yielded.bits != 0 {
            self.current = self.yielded.take();
        }
    }

    fn collect_from(&mut self, mut link: Link) {
        self.then = self.yielded.take();
        loop {
            match link {
                Link::Page(page) => {
                    let mut bits;
                    (link, bits) = self.page(page).take_bits();
                    if self.then.page == page {
                        bits |= self.then.bits;
                    } else if self.then.bits != 0 {
                        self.backlog.push(self.then);
                    }
                    self.then = Woken { page, bits };
                }
                Link::Slot(slot) => {
                    self.current = Woken::only(slot);
                    return self.drop_repeat_of_current();
                }
                Link::End => return self.next_page(),
            }
        }
    }

    /// A slot that was woken twice is in its page's bits as well, and needs only one poll.
    #[inline]
    fn drop_repeat_of_current(&mut self) {
        if self.then.page == self.current.page {
            self.then.bits &= !self.current.bits;
        }
    }

    /// The next slot of the batch.
    #[inline]
    pub fn peek(&self) -> Option<usize> {
        let Woken { page, bits } = self.current;
        (bits != 0).then(|| page * SLOTS + bits.trailing_zeros() as usize)
    }

    /// Moves past the slot that [`peek`](Self::peek) gave.
    #[inline]
    pub fn advance(&mut self) {
        self.current.bits &= self.current.bits - 1;
        if self.current.bits == 0 {
            self.next_page();
        }
    }

    #[inline]
    fn next_page(&mut self) {
        if self.then.bits != 0 {
            self.current = self.then.take();
        } else if let Some(next) = self.backlog.pop() {
            self.current = next;
        }
    }

    /// Makes sure that `task` is woken for every wake that has not been handed out, past or future.
    #[inline]
    pub fn park(&self, task: &Waker) {
        if self.root.follow(task) || self.current.bits | self.yielded.bits != 0 {
            task.wake_by_ref();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Bells, SLOTS, Waker};

    #[test]
    fn a_page_is_made_only_for_a_slot_that_needs_it() {
        let mut bells = Bells::new(Waker::noop()).unwrap();
        for slot in 0..3 * SLOTS {
            bells.extend_to(slot);
            assert_eq!(bells.pages.len(), slot / SLOTS);
        }
    }
}
