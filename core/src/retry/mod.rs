//! Trying again after a failure: a policy that says when, and a future that follows it.

mod backoff;
mod error;
mod future;
mod gate;
mod operation;
mod options;
mod rules;

use core::sync::atomic::{AtomicU32, Ordering};
use core::time::Duration;

use backoff::Backoff;
pub use error::{Cause, GaveUp, RetryError};
pub use future::Retrying;
use operation::{Plain, Stateful};
pub use options::Setback;

use crate::Clock;
use crate::time::nanos;

const DEFAULT_RETRIES: u32 = 3;

/// How often and how soon to try again. One policy serves any number of operations at once.
///
/// By default it retries every error 3 times, after delays that start at 100 ms and double, with jitter.
///
/// ```
/// use core::time::Duration;
/// use paceline::{Retry, sim::Sim};
///
/// let sim = Sim::new();
/// let retry = Retry::new(sim.clock()).exponential(Duration::from_millis(50), 2).retries(5).no_jitter();
///
/// let mut replies = [Err(503), Err(503), Ok("hello")].into_iter();
/// let fetch = || core::future::ready(replies.next().unwrap());
///
/// assert_eq!(sim.run(retry.run(fetch).when(|&status| status >= 500)), Ok(Ok("hello")));
/// assert_eq!(sim.elapsed(), Duration::from_millis(150));
/// ```
#[derive(Debug)]
#[must_use = "a policy does nothing until `run` is called"]
pub struct Retry<C> {
    clock: C,
    backoff: Backoff,
    retries: Option<u32>,
    /// In nanoseconds.
    budget: Option<u64>,
    seed: Option<u64>,
    /// How many seeds have been drawn from `seed`.
    drawn: AtomicU32,
}

impl<C> Retry<C> {
    /// The default policy. Its jitter comes from the simulator's seed on a simulated clock, and otherwise from the
    /// operating system.
    #[cfg(feature = "std")]
    pub const fn new(clock: C) -> Self {
        Self::build(clock, None)
    }

    /// The default policy, with jitter that `seed` decides. This is the constructor for builds without `std`.
    ///
    /// Give each device its own seed, such as its serial number or a reading of its random number generator, so that
    /// a fleet does not retry in step. Each operation and each clone draws a different series from the seed.
    pub const fn with_seed(clock: C, seed: u64) -> Self {
        Self::build(clock, Some(seed))
    }

    const fn build(clock: C, seed: Option<u64>) -> Self {
        Self { clock, backoff: Backoff::DEFAULT, retries: None, budget: None, seed, drawn: AtomicU32::new(0) }
    }

    /// Waits `first` after the first failure, and `factor` times longer after each later one, up to the
    /// [`cap`](Self::cap). Delays never shrink, so a factor of 0 acts as 1.
    pub const fn exponential(mut self, first: Duration, factor: u32) -> Self {
        self.backoff.first = nanos(first);
        self.backoff.factor = if factor == 0 { 1 } else { factor };
        self
    }

    /// Waits `delay` after every failure, less any jitter.
    pub const fn fixed(self, delay: Duration) -> Self {
        self.exponential(delay, 1)
    }

    /// Lets no backoff delay pass `longest`, jitter included. The default is a minute, or the first delay if longer.
    pub const fn cap(mut self, longest: Duration) -> Self {
        self.backoff.cap = Some(nanos(longest));
        self
    }

    /// Waits each delay in full. Otherwise a delay is drawn evenly from its upper half, so that clients that failed
    /// together do not come back together.
    pub const fn no_jitter(mut self) -> Self {
        self.backoff.jitter = false;
        self
    }

    /// Tries at most `retries` more times after the first, or without end for `u32::MAX`.
    ///
    /// The default is 3, or without end if there is a [`budget`](Self::budget).
    pub const fn retries(mut self, retries: u32) -> Self {
        self.retries = Some(retries);
        self
    }

    /// Gives up as soon as the next attempt would start more than `total` after the first poll. Time spent in attempts
    /// and waiting for tokens counts.
    ///
    /// An attempt that has started is not cut short: that is the job of [`Retrying::timeout`].
    pub const fn budget(mut self, total: Duration) -> Self {
        self.budget = Some(nanos(total));
        self
    }

    /// Whether another attempt may follow this many.
    #[inline]
    fn allows_more_than(&self, attempts: u32) -> bool {
        attempts <= self.retries.unwrap_or(if self.budget.is_some() { u32::MAX } else { DEFAULT_RETRIES })
    }

    /// The next seed of the caller's series, if there is one.
    fn draw_seed(&self) -> Option<u64> {
        let seed = self.seed?;
        // Not one atomic step, which some targets lack. A race only makes two operations share their jitter.
        let drawn = self.drawn.load(Ordering::Relaxed);
        self.drawn.store(drawn.wrapping_add(1), Ordering::Relaxed);
        Some(seed ^ (u64::from(drawn) << 32))
    }
}

impl<C: Clock> Retry<C> {
    /// Calls `operation` and awaits it, again and again until it gives `Ok` or the policy gives up.
    ///
    /// The methods of [`Retrying`] choose which errors to retry, and add a timeout, a hook or a limiter.
    #[inline]
    pub fn run<F, Fut, T, E>(&self, operation: F) -> Retrying<'_, C, Plain<F>, Fut, E>
    where
        F: FnMut() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        Retrying::new(self, Plain(operation))
    }

    /// As [`run`](Self::run), for an operation that needs something exclusively, such as a `&mut self` method.
    ///
    /// Each attempt is given `state`, and hands it back beside its result. To limit an attempt's time, use
    /// [`Clock::timeout`] inside it.
    ///
    /// ```
    /// use paceline::{Retry, sim::Sim};
    ///
    /// struct Sensor(u8);
    ///
    /// impl Sensor {
    ///     async fn read(&mut self) -> Result<u8, &'static str> {
    ///         self.0 += 1;
    ///         if self.0 < 3 { Err("warming up") } else { Ok(21) }
    ///     }
    /// }
    ///
    /// let (sim, mut sensor) = (Sim::new(), Sensor(0));
    /// let retry = Retry::with_seed(sim.clock(), 7);
    /// let reading = retry.run_with(&mut sensor, async |sensor| (sensor.read().await, sensor));
    /// assert_eq!(sim.run(reading), Ok(Ok(21)));
    /// ```
    #[inline]
    pub fn run_with<S, F, Fut, T, E>(&self, state: S, operation: F) -> Retrying<'_, C, Stateful<F, S>, Fut, E>
    where
        F: FnMut(S) -> Fut,
        Fut: Future<Output = (Result<T, E>, S)>,
    {
        Retrying::new(self, Stateful::new(operation, state))
    }

    /// A seed for one operation's jitter.
    fn jitter_seed(&self) -> u64 {
        let seed = self.draw_seed().or_else(|| self.clock.next_seed());
        #[cfg(feature = "std")]
        let seed = seed.or_else(|| Some(core::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())));
        // Without `std` the only constructor takes a seed.
        seed.unwrap_or_default()
    }
}

impl<C: Clone> Clone for Retry<C> {
    fn clone(&self) -> Self {
        // Scrambled, or the clone's series would overlap this one's.
        let seed = self.draw_seed().map(|seed| fastrand::Rng::with_seed(seed).u64(..));
        Self { clock: self.clock.clone(), seed, drawn: AtomicU32::new(0), ..*self }
    }
}
