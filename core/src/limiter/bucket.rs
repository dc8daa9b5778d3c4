//! The token bucket that tasks share.

use super::bucket_state::checked_burst;
use super::{BucketState, Rate, RateError, RateLimiter};
use crate::sync::const_fn;
use crate::{Clock, DefaultLock, Lock};

/// A steady rate with a burst: the bucket holds up to `burst` tokens, and refills at `rate`.
///
/// In any span `T` it grants at most `burst + rate × (T + slack)`, where slack is [`Clock::slack`]. For a provider
/// that allows no more than N in any period, use a strict window. [`RateLimiter`] has the methods for taking tokens.
///
/// ```
/// use core::time::Duration;
/// use paceline::{Rate, TokenBucket, sim::Sim};
///
/// let sim = Sim::new();
/// let bucket = TokenBucket::new(Rate::per_second(2), 3, sim.clock());
/// sim.run(async {
///     for _ in 0..5 {
///         bucket.acquire(1).await.unwrap();
///     }
/// })?;
/// // Three at once, and then one every half second.
/// assert_eq!(sim.elapsed(), Duration::from_secs(1));
/// # Ok::<(), paceline::sim::Stalled>(())
/// ```
pub type TokenBucket<C, L = DefaultLock> = RateLimiter<BucketState, C, L>;

impl<C: Clock> TokenBucket<C> {
    const_fn! {
        /// A full bucket. It can live in a `static`.
        ///
        /// # Panics
        ///
        /// If `burst` is zero. [`try_new`](Self::try_new) returns an error instead.
        #[track_caller]
        #[inline]
        pub const fn new(rate: Rate, burst: u64, clock: C) -> Self {
            Self::with_lock(rate, burst, clock)
        }
    }

    /// As [`new`](Self::new), for values from configuration.
    pub fn try_new(rate: Rate, burst: u64, clock: C) -> Result<Self, RateError> {
        Self::try_with_lock(rate, burst, clock)
    }

    /// A bucket that starts to fill now. Panics if `burst` is zero. In a `static`, use [`drain`](Self::drain).
    #[track_caller]
    pub fn empty(rate: Rate, burst: u64, clock: C) -> Self {
        let bucket = Self::new(rate, burst, clock);
        bucket.drain();
        bucket
    }
}

impl<C: Clock, L: Lock> TokenBucket<C, L> {
    const_fn! {
        /// As [`new`](Self::new), behind the [`Lock`] that the type names.
        #[track_caller]
        #[inline]
        pub const fn with_lock(rate: Rate, burst: u64, clock: C) -> Self {
            Self::from_meter(BucketState::new(rate, burst), clock)
        }
    }

    /// As [`with_lock`](Self::with_lock), for values from configuration.
    pub fn try_with_lock(rate: Rate, burst: u64, clock: C) -> Result<Self, RateError> {
        Ok(Self::from_meter(BucketState::try_new(rate, burst)?, clock))
    }

    /// Empties the bucket. A debt stays.
    pub fn drain(&self) {
        self.gate.adjust(&self.clock, |line, now| line.meter.drain(now));
    }

    /// Refills at `rate` from now on, for those already waiting too. The balance stays as it is.
    pub fn set_rate(&self, rate: Rate) {
        self.gate.adjust(&self.clock, |line, now| line.retune(now, |bucket| bucket.set_rate(rate, now)));
    }

    /// Holds `burst` tokens from now on. A larger bucket has yet to fill, and a smaller one loses the excess. A waiter
    /// whose cost no longer fits is refused, at the latest when it reaches the front.
    ///
    /// # Panics
    ///
    /// If `burst` is zero. [`try_set_burst`](Self::try_set_burst) returns an error instead.
    #[track_caller]
    pub fn set_burst(&self, burst: u64) {
        let burst = checked_burst(burst);
        self.gate.adjust(&self.clock, |line, now| line.retune(now, |bucket| bucket.set_burst(burst, now)));
    }

    /// As [`set_burst`](Self::set_burst), for a value from configuration.
    pub fn try_set_burst(&self, burst: u64) -> Result<(), RateError> {
        self.gate.adjust(&self.clock, |line, now| line.retune(now, |bucket| bucket.try_set_burst(burst, now)))
    }
}
