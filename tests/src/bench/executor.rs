//! The least executor that is honest: it polls only when woken, so a lost wake shows.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Runs `future` on this thread, and calls `idle` whenever it is pending and not woken.
pub fn drive<T>(future: impl Future<Output = T>, mut idle: impl FnMut()) -> T {
    let woken = Arc::new(Woken(AtomicBool::new(false)));
    let waker = Waker::from(woken.clone());
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        while !woken.0.load(Ordering::Relaxed) {
            idle();
        }
        woken.0.store(false, Ordering::Relaxed);
    }
}

/// Runs a future that needs no outside help to end.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    drive(future, || panic!("the future is pending and nothing has woken it"))
}
