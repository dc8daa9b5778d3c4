//! Slots that never move, so that a waiter can borrow one while the key tables grow and shrink.

use alloc::boxed::Box;
use alloc::vec::Vec;
use std::sync::OnceLock;

use super::slot::Slot;
use crate::DefaultLock;
use crate::wait::Locked;

type Chunk = OnceLock<Box<[Slot<DefaultLock>]>>;

pub(super) struct Arena {
    /// Chunk `n` holds the slots numbered from `2^n` up to `2^(n + 1)`.
    chunks: OnceLock<Box<[Chunk]>>,
    /// The numbers that were given back, and the highest ever given out.
    free: Locked<DefaultLock, (Vec<usize>, usize)>,
}

impl Arena {
    pub(super) fn new() -> Self {
        Self { chunks: OnceLock::new(), free: Locked::new((Vec::new(), 0)) }
    }

    /// The number of a slot that no key has.
    pub(super) fn take(&self) -> usize {
        self.free.with(|(free, highest)| {
            free.pop().unwrap_or_else(|| {
                *highest += 1;
                *highest
            })
        })
    }

    pub(super) fn give_back(&self, number: usize) {
        self.free.with(|(free, _)| free.push(number));
    }

    pub(super) fn get(&self, number: usize) -> &Slot<DefaultLock> {
        let chunks = self.chunks.get_or_init(|| (0..usize::BITS).map(|_| Chunk::new()).collect());
        let chunk = number.ilog2() as usize;
        let slots = chunks[chunk].get_or_init(|| (0..1_usize << chunk).map(|_| Slot::new()).collect());
        &slots[number - slots.len()]
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_slot_that_is_given_back_is_used_again() {
        let arena = super::Arena::new();
        assert_eq!([arena.take(), arena.take()], [1, 2]);
        arena.give_back(1);
        assert_eq!([arena.take(), arena.take()], [1, 3]);
    }
}
