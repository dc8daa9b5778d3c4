//! Polling by hand.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Wake, Waker};

/// A future with a waker of its own, which counts wakes and then runs a hook.
pub struct Probe<F> {
    pub future: Pin<Box<F>>,
    pub bell: Arc<Bell>,
}

pub struct Bell {
    wakes: AtomicUsize,
    hook: Box<dyn Fn() + Send + Sync>,
}

impl Bell {
    fn new(hook: impl Fn() + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { wakes: AtomicUsize::new(0), hook: Box::new(hook) })
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wakes.fetch_add(1, Ordering::Relaxed);
        (self.hook)();
    }
}

impl<F: Future> Probe<F> {
    pub fn new(future: F) -> Self {
        Self::with_hook(future, || ())
    }

    pub fn with_hook(future: F, hook: impl Fn() + Send + Sync + 'static) -> Self {
        Self { future: Box::pin(future), bell: Bell::new(hook) }
    }

    /// Polls once, expecting to be left in line.
    #[track_caller]
    pub fn queued(mut self) -> Self {
        assert!(self.poll().is_pending());
        self
    }

    pub fn poll(&mut self) -> Poll<F::Output> {
        self.future.as_mut().poll(&mut Context::from_waker(&Waker::from(self.bell.clone())))
    }

    /// The output of a future that was woken once.
    #[track_caller]
    pub fn answer(&mut self) -> F::Output {
        assert_eq!(self.wakes(), 1);
        let Poll::Ready(output) = self.poll() else { panic!("woken, but still pending") };
        output
    }

    pub fn wakes(&self) -> usize {
        self.bell.wakes.load(Ordering::Relaxed)
    }

    /// Polls with a new waker, as when a future moves to another task. Earlier wakes no longer count.
    pub fn poll_afresh(&mut self) -> Poll<F::Output> {
        self.bell = Bell::new(|| ());
        self.poll()
    }

    /// Polls with the same waker. Earlier wakes no longer count.
    pub fn poll_again(&mut self) -> Poll<F::Output> {
        self.bell.wakes.store(0, Ordering::Relaxed);
        self.poll()
    }
}
