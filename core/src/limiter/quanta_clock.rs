//! A faster reading of the time, for limiters that are asked millions of times a second.

use core::pin::Pin;
use core::task::{Context, Poll, ready};
use core::time::Duration;
use std::sync::LazyLock;

use pin_project_lite::pin_project;

use crate::debug::debug_by_name;
use crate::{Clock, Instant};

static COUNTER: LazyLock<quanta::Clock> = LazyLock::new(quanta::Clock::new);

#[inline]
fn read() -> Instant {
    let counter = &*COUNTER;
    Instant::from_nanos(counter.delta_as_nanos(0, counter.raw()))
}

/// The processor's cycle counter, read through [`quanta`], with the timers of another real-time clock.
///
/// Reading the time is most of the cost of a free token, and this is the fastest way. The first reading in a process
/// calibrates the counter, which blocks for up to 200 ms. It does not follow paused or simulated time.
///
/// ```
/// use paceline::{Clock, QuantaClock, Rate, TokenBucket};
///
/// fn fast_bucket<C: Clock + Clone>(timers: C) -> TokenBucket<QuantaClock<C>> {
///     TokenBucket::new(Rate::per_second(1_000_000), 1_000, QuantaClock::new(timers))
/// }
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct QuantaClock<C> {
    timers: C,
}

impl<C: Clock + Clone> QuantaClock<C> {
    /// A clock that sleeps on `timers`.
    pub const fn new(timers: C) -> Self {
        Self { timers }
    }
}

impl<C: Clock + Clone> Clock for QuantaClock<C> {
    type Sleep = QuantaSleep<C>;

    #[inline]
    fn now(&self) -> Instant {
        read()
    }

    fn sleep_until(&self, deadline: Instant) -> QuantaSleep<C> {
        QuantaSleep { timers: self.timers.clone(), deadline, timer: None }
    }

    fn slack(&self) -> Duration {
        self.timers.slack()
    }
}

pin_project! {
    /// The sleep of a [`QuantaClock`]. Dropping it cancels the timer.
    #[must_use = "futures do nothing unless awaited"]
    pub struct QuantaSleep<C: Clock> {
        timers: C,
        deadline: Instant,
        #[pin]
        timer: Option<C::Sleep>,
    }
}

impl<C: Clock> Future for QuantaSleep<C> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut this = self.project();
        // The two clocks drift apart, so a timer may fire before the counter has reached the deadline.
        loop {
            let now = read();
            if now >= *this.deadline {
                return Poll::Ready(());
            }
            if this.timer.is_none() {
                let left = if *this.deadline == Instant::NEVER { Duration::MAX } else { *this.deadline - now };
                this.timer.set(Some(this.timers.sleep(left)));
            }
            if let Some(timer) = this.timer.as_mut().as_pin_mut() {
                ready!(timer.poll(cx));
            }
            this.timer.set(None);
        }
    }
}

debug_by_name!([C: Clock] QuantaSleep<C>);
