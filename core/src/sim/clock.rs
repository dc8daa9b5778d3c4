use alloc::sync::Arc;
use core::pin::Pin;
use core::task::{Context, Poll, Waker};
use core::{fmt, mem};

use fastrand::Rng;
use spin::mutex::SpinMutex;

use super::timers::Timers;
use crate::{Clock, Instant};

/// The clock of a [`Sim`](super::Sim). It starts at [`Instant::ZERO`] and its timers are never late.
#[derive(Clone)]
pub struct SimClock(Arc<Shared>);

/// One thread drives a simulation, so the locks are never contended. They are there to make the clock `Send` and
/// `Sync`, as real ones are, with nothing but `alloc`.
struct Shared {
    now: Now,
    timers: SpinMutex<Timers>,
    seeds: SpinMutex<Rng>,
}

impl SimClock {
    pub(super) fn new(seed: u64) -> Self {
        let seeds = SpinMutex::new(Rng::with_seed(seed));
        Self(Arc::new(Shared { now: Now::default(), timers: SpinMutex::default(), seeds }))
    }

    /// Moves to the next deadline and wakes its timers, if there is one by `limit`.
    pub(super) fn fire_next(&self, limit: Instant) -> bool {
        let Some((deadline, wakers)) = self.0.timers.lock().pop_by(limit) else { return false };
        self.0.now.set(deadline);
        wakers.into_iter().flatten().for_each(Waker::wake);
        true
    }

    /// Moves to `time`, and wakes the timers that it passes.
    pub(super) fn advance_to(&self, time: Instant) {
        while self.fire_next(time) {}
        self.0.now.set(time.max(self.now()));
    }
}

/// The time, which is read far more often than anything else here.
#[derive(Default)]
struct Now(
    #[cfg(target_has_atomic = "64")] core::sync::atomic::AtomicU64,
    #[cfg(not(target_has_atomic = "64"))] SpinMutex<Instant>,
);

#[cfg(target_has_atomic = "64")]
impl Now {
    #[inline]
    fn get(&self) -> Instant {
        Instant::from_nanos(self.0.load(core::sync::atomic::Ordering::Acquire))
    }

    fn set(&self, time: Instant) {
        self.0.store(time.as_nanos(), core::sync::atomic::Ordering::Release);
    }
}

#[cfg(not(target_has_atomic = "64"))]
impl Now {
    fn get(&self) -> Instant {
        *self.0.lock()
    }

    fn set(&self, time: Instant) {
        *self.0.lock() = time;
    }
}

impl Clock for SimClock {
    type Sleep = SimSleep;

    #[inline]
    fn now(&self) -> Instant {
        self.0.now.get()
    }

    #[inline]
    fn sleep_until(&self, deadline: Instant) -> SimSleep {
        SimSleep { clock: self.clone(), deadline, place: None }
    }

    fn next_seed(&self) -> Option<u64> {
        Some(self.0.seeds.lock().u64(..))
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
    /// Its place among the timers with this deadline.
    place: Option<usize>,
}

impl Future for SimSleep {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { clock, deadline, place } = self.get_mut();
        if *deadline == Instant::NEVER {
            return Poll::Pending;
        }
        if clock.now() >= *deadline {
            *place = None;
            return Poll::Ready(());
        }
        // Declared before the guard, so that a replaced waker is dropped after unlocking.
        let _replaced;
        let mut timers = clock.0.timers.lock();
        match place.and_then(|place| timers.waker_mut(*deadline, place)) {
            Some(waker) if waker.will_wake(cx.waker()) => {}
            Some(waker) => _replaced = mem::replace(waker, cx.waker().clone()),
            None => *place = Some(timers.insert(*deadline, cx.waker().clone())),
        }
        Poll::Pending
    }
}

impl Drop for SimSleep {
    #[inline]
    fn drop(&mut self) {
        if let Some(place) = self.place {
            let waker = self.clock.0.timers.lock().remove(self.deadline, place);
            drop(waker);
        }
    }
}
