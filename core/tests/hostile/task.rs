//! A task whose waker reports each clone, wake and drop to the fuse.

use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use crate::fuse::{Call, enter};

#[derive(Default)]
pub struct Task(Arc<AtomicBool>);

impl Task {
    pub fn poll<F: Future + ?Sized>(&self, future: Pin<&mut F>) -> Poll<F::Output> {
        self.0.store(false, Relaxed);
        // SAFETY: the pointer is an `Arc`'s, as the table expects, and this waker borrows the task's count.
        let waker = ManuallyDrop::new(unsafe { Waker::new(Arc::as_ptr(&self.0).cast(), &TABLE) });
        future.poll(&mut Context::from_waker(&waker))
    }

    pub fn is_woken(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub fn live_wakers(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

static TABLE: RawWakerVTable = RawWakerVTable::new(
    |data| {
        enter(Call::WakerClone);
        // SAFETY: a live waker holds a count.
        unsafe { Arc::increment_strong_count(data.cast::<AtomicBool>()) };
        RawWaker::new(data, &TABLE)
    },
    // SAFETY: the waker is consumed, and its count with it.
    |data| wake(&*unsafe { Arc::from_raw(data.cast()) }),
    // SAFETY: a live waker holds a count.
    |data| wake(unsafe { &*data.cast() }),
    |data| {
        // SAFETY: the waker is consumed, and its count with it.
        drop(unsafe { Arc::from_raw(data.cast::<AtomicBool>()) });
        enter(Call::WakerDrop);
    },
);

fn wake(woken: &AtomicBool) {
    woken.store(true, Relaxed);
    enter(Call::WakerWake);
}
