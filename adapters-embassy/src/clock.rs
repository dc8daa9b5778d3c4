use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use embassy_time::{TICK_HZ, Timer};
use paceline::{Clock, Instant};

use crate::ticks::TickRate;

const RATE: TickRate = TickRate::from_hz(TICK_HZ);

/// Embassy's time and timers, exact at any tick rate. Its origin is Embassy's: tick zero.
///
/// Time moves a tick at a time. A reading is the start of the present tick, and a sleep ends at the first tick that
/// reads its deadline or later. [`now`](Clock::now) may be called from an interrupt handler.
///
/// ```
/// use core::time::Duration;
/// use paceline::Clock;
/// use paceline_embassy::EmbassyClock;
///
/// static CLOCK: EmbassyClock = EmbassyClock::new();
///
/// #[embassy_executor::main]
/// async fn main(_spawner: embassy_executor::Spawner) {
///     let start = CLOCK.now();
///     CLOCK.sleep(Duration::from_millis(5)).await;
///     assert!(CLOCK.now() - start >= Duration::from_millis(5));
/// #   std::process::exit(0);
/// }
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct EmbassyClock;

impl EmbassyClock {
    /// The clock. It can be made in a `static`, before the time driver has started.
    pub const fn new() -> Self {
        Self
    }
}

impl Clock for EmbassyClock {
    type Sleep = EmbassySleep;

    // Flash is scarcer than the cycles of a call, and the conversions are 64 bits wide.
    #[inline(never)]
    fn now(&self) -> Instant {
        Instant::from_nanos(RATE.nanos_at(embassy_time::Instant::now().as_ticks()))
    }

    #[inline(never)]
    fn sleep_until(&self, deadline: Instant) -> EmbassySleep {
        EmbassySleep(match deadline {
            Instant::NEVER => embassy_time::Instant::MAX,
            _ => embassy_time::Instant::from_ticks(RATE.first_tick_from(deadline.as_nanos())),
        })
    }

    /// One tick, since a deadline is rounded up to the next.
    #[inline]
    fn slack(&self) -> Duration {
        const { Duration::from_nanos(RATE.period()) }
    }
}

/// The sleep of an [`EmbassyClock`].
///
/// It may be dropped at any time. Embassy cannot take a timer back, so the task is still woken once at the deadline.
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct EmbassySleep(embassy_time::Instant);

impl Future for EmbassySleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        match self.0 {
            // An endless sleep must not take a place in a timer queue of fixed size.
            embassy_time::Instant::MAX => Poll::Pending,
            // A `Timer` is pending on its first poll even when it is due.
            deadline if deadline <= embassy_time::Instant::now() => Poll::Ready(()),
            // The default queue keeps only a task's earliest deadline, so every poll has to register again.
            deadline => Pin::new(&mut Timer::at(deadline)).poll(cx),
        }
    }
}
