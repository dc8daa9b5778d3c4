use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll};
use std::time::Duration;

use paceline::{Clock, Instant};
use smol::Timer;

/// The moment of the first reading in this process, so that all `SmolClock`s agree.
static ORIGIN: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);

/// The system's monotonic time and smol's timers, which work under any executor.
///
/// ```
/// use std::time::Duration;
/// use paceline::Clock;
/// use paceline_smol::SmolClock;
///
/// let clock = SmolClock::new();
/// let start = clock.now();
/// smol::block_on(clock.sleep(Duration::from_millis(5)));
/// assert!(clock.now() - start >= Duration::from_millis(5));
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct SmolClock;

impl SmolClock {
    /// The clock. It can be made in a `static`.
    pub const fn new() -> Self {
        Self
    }
}

impl Clock for SmolClock {
    type Sleep = SmolSleep;

    #[inline]
    fn now(&self) -> Instant {
        Instant::ZERO + ORIGIN.elapsed()
    }

    #[inline]
    fn sleep_until(&self, deadline: Instant) -> SmolSleep {
        let at = match deadline {
            Instant::NEVER => None,
            _ => ORIGIN.checked_add(deadline - Instant::ZERO),
        };
        SmolSleep(at.map_or_else(Timer::never, Timer::at))
    }

    /// Smol's timers are not rounded, but a firing passes through the reactor's thread and the system's scheduler.
    fn slack(&self) -> Duration {
        Duration::from_millis(2)
    }
}

/// The sleep of a [`SmolClock`]. Dropping it cancels the timer.
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct SmolSleep(Timer);

impl Future for SmolSleep {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0).poll(cx).map(drop)
    }
}
