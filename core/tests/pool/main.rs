//! The pool, polled by hand and on the simulator.

mod behaviour;
mod model;
mod wakers;

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Wake, Waker};

/// A future with a waker of its own, which counts wakes and then runs a hook.
struct Probe<F> {
    future: Pin<Box<F>>,
    bell: Arc<Bell>,
}

struct Bell {
    wakes: AtomicUsize,
    hook: Box<dyn Fn() + Send + Sync>,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wakes.fetch_add(1, Ordering::Relaxed);
        (self.hook)();
    }
}

impl<F: Future> Probe<F> {
    fn new(future: F) -> Self {
        Self::with_hook(future, || ())
    }

    fn with_hook(future: F, hook: impl Fn() + Send + Sync + 'static) -> Self {
        Self { future: Box::pin(future), bell: Arc::new(Bell { wakes: AtomicUsize::new(0), hook: Box::new(hook) }) }
    }

    /// Polls once, expecting to be left in line.
    #[track_caller]
    fn queued(mut self) -> Self {
        assert!(self.poll().is_pending());
        self
    }

    fn poll(&mut self) -> Poll<F::Output> {
        self.future.as_mut().poll(&mut Context::from_waker(&Waker::from(self.bell.clone())))
    }

    /// The output of a future that was woken once.
    #[track_caller]
    fn answer(&mut self) -> F::Output {
        assert_eq!(self.wakes(), 1);
        let Poll::Ready(output) = self.poll() else { panic!("woken, but still pending") };
        output
    }

    fn wakes(&self) -> usize {
        self.bell.wakes.load(Ordering::Relaxed)
    }
}
