//! What every limiter with one line of waiters can do.

use core::fmt;
use core::time::Duration;

use super::gate::Gate;
use super::meter::Tally;
use super::wait::Wait;
use super::{AcquireTokens, AcquireWithin, EndStream, Limiter, Meter};
use crate::sync::const_fn;
use crate::time::nanos;
use crate::{AcquireError, Clock, DefaultLock, Instant, Lock, TryAcquireError};

/// A limit that tasks share and wait for. Build one as a [`TokenBucket`](super::TokenBucket), a `StrictWindow`, an
/// [`InlineWindow`](super::InlineWindow) or a [`MultiLimiter`](super::MultiLimiter).
///
/// Waiters are served first come, first served, whatever their costs. They need no heap and their number has no cap.
/// Tokens are taken in the poll that returns them, so a stalled executor causes no burst. A waiter that is not polled
/// when its turn comes is passed over, and joins the back of the line if its tokens are gone when it is polled again.
pub struct RateLimiter<M: Meter, C, L = DefaultLock> {
    pub(super) gate: Gate<M, L>,
    pub(super) clock: C,
}

impl<M: Meter, C: Clock, L: Lock> RateLimiter<M, C, L> {
    const_fn! {
        pub(super) const fn from_meter(meter: M, clock: C) -> Self {
            Self { gate: Gate::new(meter), clock }
        }
    }

    /// Waits until `cost` tokens are free, and takes them.
    ///
    /// # Errors
    ///
    /// At once if `cost` can never fit, and as soon as the limiter is closed.
    #[inline]
    pub fn acquire(&self, cost: M::Cost) -> AcquireTokens<'_, M, C, L> {
        AcquireTokens { wait: Wait::new(&self.gate, &self.clock, cost, u64::MAX, false) }
    }

    /// Takes `cost` tokens if they are free and nobody is waiting.
    ///
    /// # Errors
    ///
    /// [`NotYet`](TryAcquireError::NotYet) has the time until a caller who joined the line now would be served.
    #[inline]
    pub fn try_acquire(&self, cost: M::Cost) -> Result<(), TryAcquireError> {
        self.gate.try_acquire(cost, false, &self.clock)
    }

    /// As [`acquire`](Self::acquire), but refuses at once if the wait would be more than `longest`.
    ///
    /// If a pause or a charge makes the wait longer afterwards, it refuses by the time that `longest` is up.
    ///
    /// ```
    /// use core::time::Duration;
    /// use paceline::{Rate, TokenBucket, TryAcquireError, sim::Sim};
    ///
    /// let sim = Sim::new();
    /// let bucket = TokenBucket::empty(Rate::per_second(1), 10, sim.clock());
    /// let outcome = sim.run(bucket.acquire_within(5, Duration::from_secs(2)))?;
    /// assert_eq!(outcome, Err(TryAcquireError::NotYet(Duration::from_secs(5))));
    /// assert_eq!(sim.elapsed(), Duration::ZERO);
    /// # Ok::<(), paceline::sim::Stalled>(())
    /// ```
    #[inline]
    pub fn acquire_within(&self, cost: M::Cost, longest: Duration) -> AcquireWithin<'_, M, C, L> {
        AcquireWithin { wait: Wait::new(&self.gate, &self.clock, cost, nanos(longest), false) }
    }

    /// The balance in whole tokens. Waiters come first, and a pause holds it back.
    pub fn available(&self) -> M::Cost {
        self.gate.peek(&self.clock, M::balance)
    }

    /// How many are waiting.
    pub fn waiting(&self) -> usize {
        self.gate.waiting()
    }

    /// Gives back tokens that were not used. What does not fit in the limit is lost.
    pub fn refund(&self, tokens: M::Cost) {
        self.gate.adjust(&self.clock, |line, _| {
            line.meter.give_back(tokens);
            line.hasten(tokens);
        });
    }

    /// Takes tokens at once whether or not they are free, for a call that turned out to cost more. Later callers wait
    /// until the debt is paid off.
    pub fn charge(&self, tokens: M::Cost) {
        self.gate.adjust(&self.clock, |line, _| line.meter.take(tokens));
    }

    /// Grants nothing before `end`. Tokens still come back meanwhile, and a longer pause is not cut short.
    pub fn pause_until(&self, end: Instant) {
        self.gate.adjust(&self.clock, |line, _| line.paused_until = line.paused_until.max(end.as_nanos()));
    }

    /// Pauses for `span` from now, as a server's `Retry-After` asks.
    ///
    /// ```
    /// use core::time::Duration;
    /// use paceline::{Rate, TokenBucket, sim::Sim};
    ///
    /// let sim = Sim::new();
    /// let bucket = TokenBucket::new(Rate::per_second(100), 10, sim.clock());
    /// bucket.pause_for(Duration::from_secs(30));
    /// assert_eq!(sim.run(bucket.acquire(1)), Ok(Ok(())));
    /// assert_eq!(sim.elapsed(), Duration::from_secs(30));
    /// ```
    pub fn pause_for(&self, span: Duration) {
        self.pause_until(self.clock.now() + span);
    }

    /// Refuses every waiter and every later caller with `Closed`.
    pub fn close(&self) {
        self.gate.close(&self.clock);
    }

    /// Whether [`close`](Self::close) has been called.
    pub fn is_closed(&self) -> bool {
        self.gate.adjust(&self.clock, |line, _| line.closed)
    }

    /// The clock that this limiter reads.
    pub fn clock(&self) -> &C {
        &self.clock
    }
}

/// Where there are several limits, the cost is taken from each.
impl<M: Meter, C: Clock, L: Lock> Limiter for RateLimiter<M, C, L> {
    type Error = AcquireError;
    type OnRefusal = EndStream;
    type Acquire<'a>
        = AcquireTokens<'a, M, C, L>
    where
        Self: 'a;

    #[inline]
    fn acquire(&self, cost: u64) -> Self::Acquire<'_> {
        Self::acquire(self, M::Cost::each(cost))
    }
}

impl<M: Meter, C: Clock, L: Lock> fmt::Debug for RateLimiter<M, C, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RateLimiter")
            .field("available", &self.available())
            .field("waiting", &self.waiting())
            .field("closed", &self.is_closed())
            .finish_non_exhaustive()
    }
}
