use alloc::sync::Arc;
use alloc::vec::Vec;
use core::pin::Pin;
use core::task::{Context, Poll, Waker};
use core::{fmt, iter, mem};

use fastrand::Rng;
use spin::mutex::SpinMutex;

use super::timers::{TimerId, Timers};
use crate::{Clock, Instant};

/// The clock of a [`Sim`](super::Sim). It starts at [`Instant::ZERO`] and its timers are never late.
#[derive(Clone)]
// One thread drives a simulation, so the lock is never contended. It is there to make the clock `Send` and `Sync`,
// as real ones are, with nothing but `alloc`.
pub struct SimClock(Arc<SpinMutex<State>>);

struct State {
    now: Instant,
    /// Every deadline in here is after `now`.
    timers: Timers,
    seeds: Rng,
}

impl SimClock {
    pub(super) fn new(seed: u64) -> Self {
        let state = State { now: Instant::ZERO, timers: Timers::default(), seeds: Rng::with_seed(seed) };
        Self(Arc::new(SpinMutex::new(state)))
    }

    /// Moves to `time` and adds the wakers of the timers that it passes to `due`.
    pub(super) fn advance_to(&self, time: Instant, due: &mut Vec<Waker>) {
        self.0.lock().advance_to(time, due);
    }

    /// As `advance_to` the next deadline, if there is one by `limit`.
    pub(super) fn advance_to_next(&self, limit: Instant, due: &mut Vec<Waker>) {
        let mut state = self.0.lock();
        if let Some(deadline) = state.timers.next_deadline().filter(|&deadline| deadline <= limit) {
            state.advance_to(deadline, due);
        }
    }
}

impl State {
    fn advance_to(&mut self, time: Instant, due: &mut Vec<Waker>) {
        self.now = self.now.max(time);
        due.extend(iter::from_fn(|| self.timers.pop_due(self.now)));
    }
}

impl Clock for SimClock {
    type Sleep = SimSleep;

    #[inline]
    fn now(&self) -> Instant {
        self.0.lock().now
    }

    #[inline]
    fn sleep_until(&self, deadline: Instant) -> SimSleep {
        SimSleep { clock: self.clone(), deadline, timer: None }
    }

    fn next_seed(&self) -> Option<u64> {
        Some(self.0.lock().seeds.u64(..))
    }
}

impl fmt::Debug for SimClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SimClock").field("now", &self.now()).finish()
    }
}

/// The sleep of a [`SimClock`]. Dropping it cancels the timer.
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct SimSleep {
    clock: SimClock,
    deadline: Instant,
    timer: Option<TimerId>,
}

impl Future for SimSleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        if this.deadline == Instant::NEVER {
            return Poll::Pending;
        }
        // Declared before the guard, so that a replaced waker is dropped after unlocking.
        let _replaced;
        let mut state = this.clock.0.lock();
        if state.now >= this.deadline {
            this.timer = None;
            return Poll::Ready(());
        }
        match this.timer.and_then(|id| state.timers.waker_mut(id)) {
            Some(waker) if waker.will_wake(cx.waker()) => {}
            Some(waker) => _replaced = mem::replace(waker, cx.waker().clone()),
            None => this.timer = Some(state.timers.insert(this.deadline, cx.waker().clone())),
        }
        Poll::Pending
    }
}

impl Drop for SimSleep {
    #[inline]
    fn drop(&mut self) {
        if let Some(id) = self.timer {
            let waker = self.clock.0.lock().timers.remove(id);
            drop(waker);
        }
    }
}
