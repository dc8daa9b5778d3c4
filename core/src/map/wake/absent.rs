//! Stands in for per-slot wakers where a map has none: without a heap, without compare-and-swap, and on bare metal,
//! where Embassy's timers accept only their executor's wakers. No [`Bells`] can exist, so their uses compile away.

use core::ops::Deref;
use core::task::Waker;

#[derive(Debug)]
pub(super) enum Bells {}

impl Bells {
    pub fn new(_task: &Waker) -> Option<Self> {
        None
    }

    pub fn extend_to(&mut self, _slot: usize) {}

    pub fn waker(&self, _slot: usize, _first_poll: bool) -> Borrowed {
        match *self {}
    }

    pub fn note_yield(&mut self, _slot: usize) {}

    pub fn collect(&mut self) {}

    pub fn peek(&self) -> Option<usize> {
        match *self {}
    }

    pub fn advance(&mut self) {}

    pub fn park(&self, _task: &Waker) {}
}

pub(super) enum Borrowed {}

impl Borrowed {
    pub fn take_yield(&self) -> bool {
        match *self {}
    }
}

impl Deref for Borrowed {
    type Target = Waker;

    fn deref(&self) -> &Waker {
        match *self {}
    }
}
