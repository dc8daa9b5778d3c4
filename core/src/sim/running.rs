//! One spawned task as it lies on the heap, and where its output goes.

use alloc::rc::Rc;
use core::cell::Cell;
use core::hint::black_box;
use core::pin::Pin;
use core::task::{Context, Poll, Waker};

use pin_project_lite::pin_project;

/// What a task shares with its handle.
pub(super) struct Outcome<T> {
    pub value: Cell<Option<T>>,
    pub waiter: Cell<Option<Waker>>,
}

pin_project! {
    /// The future lies between the other two, so that reading them fetches both of its ends.
    #[repr(C)]
    pub(super) struct Running<F: Future> {
        pub waker: Waker,
        #[pin]
        pub future: F,
        pub outcome: Rc<Outcome<F::Output>>,
    }
}

/// A [`Running`] of any type.
pub(super) trait Run {
    /// Polls the future, and tells whether it has ended.
    fn run(self: Pin<&mut Self>) -> bool;

    /// Starts the task on its way into the processor's cache.
    fn fetch(&self);
}

impl<F: Future> Run for Running<F> {
    fn run(self: Pin<&mut Self>) -> bool {
        let this = self.project();
        let Poll::Ready(output) = this.future.poll(&mut Context::from_waker(this.waker)) else { return false };
        this.outcome.value.set(Some(output));
        if let Some(waiter) = this.outcome.waiter.take() {
            waiter.wake();
        }
        true
    }

    fn fetch(&self) {
        black_box((self.waker.data(), Rc::as_ptr(&self.outcome)));
    }
}
