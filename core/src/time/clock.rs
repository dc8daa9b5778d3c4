use core::time::Duration;

use super::{Instant, Timeout};

/// A source of time and timers: all that paceline asks of a runtime.
///
/// Each adapter crate has one, and `paceline::sim` has a simulated one. `&C`, `Rc<C>` and `Arc<C>` are clocks too.
///
/// ```
/// use core::time::Duration;
/// use paceline::{Clock, sim::Sim};
///
/// async fn nap(clock: impl Clock) -> Duration {
///     let start = clock.now();
///     clock.sleep(Duration::from_secs(60)).await;
///     clock.now() - start
/// }
///
/// let sim = Sim::new();
/// assert_eq!(sim.run(nap(sim.clock())), Ok(Duration::from_secs(60)));
/// ```
#[diagnostic::on_unimplemented(
    note = "use `TokioClock`, `SmolClock` or `EmbassyClock` from an adapter crate, or `Sim::clock` in a test"
)]
pub trait Clock {
    /// The future of [`sleep_until`](Self::sleep_until). Dropping it cancels the timer.
    type Sleep: Future<Output = ()>;

    /// The time now.
    fn now(&self) -> Instant;

    /// Waits until [`now`](Self::now) reads `deadline` or later, and never less.
    ///
    /// A deadline that has passed is ready on the first poll, and [`Instant::NEVER`] is never ready.
    fn sleep_until(&self, deadline: Instant) -> Self::Sleep;

    /// How late this clock's timers fire on an executor that is not busy.
    ///
    /// A limiter credits a waiter with up to this much lateness, which lets it hold a rate finer than the timers.
    fn slack(&self) -> Duration {
        Duration::ZERO
    }

    /// The next of a repeatable series of seeds, from a clock whose runs must repeat. A real clock has none.
    ///
    /// Retry draws its jitter from this where there is one.
    fn next_seed(&self) -> Option<u64> {
        None
    }

    /// Waits for `span`, counted from this call. `Duration::MAX` waits for ever.
    fn sleep(&self, span: Duration) -> Self::Sleep {
        self.sleep_until(self.now() + span)
    }

    /// Runs `job` for at most `limit`, counted from this call. A job that ends just at the limit has made it.
    ///
    /// ```
    /// use core::time::Duration;
    /// use paceline::{Clock, TimedOut, sim::Sim};
    ///
    /// let sim = Sim::new();
    /// let clock = sim.clock();
    /// let slow = clock.sleep(Duration::from_secs(9));
    /// assert_eq!(sim.run(clock.timeout(Duration::from_secs(1), slow)), Ok(Err(TimedOut)));
    /// ```
    fn timeout<F: IntoFuture>(&self, limit: Duration, job: F) -> Timeout<F::IntoFuture, Self::Sleep>
    where
        Self: Sized,
    {
        Timeout::new(job.into_future(), self.sleep(limit))
    }
}

macro_rules! clock_behind {
    ($pointer:ty) => {
        impl<C: Clock + ?Sized> Clock for $pointer {
            type Sleep = C::Sleep;

            #[inline]
            fn now(&self) -> Instant {
                C::now(self)
            }

            fn sleep_until(&self, deadline: Instant) -> C::Sleep {
                C::sleep_until(self, deadline)
            }

            fn slack(&self) -> Duration {
                C::slack(self)
            }

            fn next_seed(&self) -> Option<u64> {
                C::next_seed(self)
            }

            fn sleep(&self, span: Duration) -> C::Sleep {
                C::sleep(self, span)
            }
        }
    };
}

clock_behind!(&C);
#[cfg(feature = "alloc")]
clock_behind!(alloc::rc::Rc<C>);
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
clock_behind!(alloc::sync::Arc<C>);
