//! A token bucket's arithmetic, apart from clock, lock and waiting.
//!
//! With the rate in lowest terms as `gain` tokens in `price` nanoseconds, a token is `price` units of credit and a
//! nanosecond earns `gain`. Every quantity is then a whole number of units, so nothing is rounded and nothing drifts.

use super::meter::{Meter, Moment, at_most, not_yet};
use super::wide::{add_product, later, product, quotient, quotient_up, sub_product};
use super::{Rate, RateError};
use crate::{AcquireError, Instant, TryAcquireError};

/// A token bucket with no clock and no lock, for an interrupt handler or a sans-IO protocol: you pass the time in.
///
/// A time earlier than one already given counts as that later one, so a clock that steps back creates no tokens.
///
/// ```
/// use core::time::Duration;
/// use paceline::{BucketState, Instant, Rate, TryAcquireError};
///
/// let mut bucket = BucketState::new(Rate::per_second(4), 2);
/// let start = Instant::ZERO;
/// assert_eq!(bucket.try_acquire(2, start), Ok(()));
///
/// let wait = Duration::from_millis(250);
/// assert_eq!(bucket.try_acquire(1, start), Err(TryAcquireError::NotYet(wait)));
/// assert_eq!(bucket.try_acquire(1, start + wait), Ok(()));
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct BucketState {
    /// Units short of full at `last`. A debt makes it more than the bucket holds.
    pub(super) deficit: u128,
    /// Units that the bucket holds beyond its burst, for a short while after a late timer.
    pub(super) headroom: u64,
    pub(super) last: u64,
    pub(super) gain: u64,
    pub(super) price: u64,
    pub(super) burst: u64,
}

impl BucketState {
    /// A full bucket that holds `burst` tokens and refills at `rate`.
    ///
    /// # Panics
    ///
    /// If `burst` is zero. [`try_new`](Self::try_new) returns an error instead.
    #[track_caller]
    #[inline]
    pub const fn new(rate: Rate, burst: u64) -> Self {
        Self::full(rate.reduced(), checked_burst(burst))
    }

    /// As [`new`](Self::new), for values from configuration.
    pub const fn try_new(rate: Rate, burst: u64) -> Result<Self, RateError> {
        if burst == 0 { Err(RateError::ZeroBurst) } else { Ok(Self::new(rate, burst)) }
    }

    #[inline]
    pub(super) const fn full((gain, price): (u64, u64), burst: u64) -> Self {
        Self { deficit: 0, headroom: 0, last: 0, gain, price, burst }
    }

    /// Takes `cost` tokens if they are there at `now`, and otherwise takes nothing and says how long to wait.
    #[inline]
    pub fn try_acquire(&mut self, cost: u64, now: Instant) -> Result<(), TryAcquireError> {
        self.fits(cost)?;
        let now = now.as_nanos();
        self.refill(now);
        if !self.is_free(cost) {
            return Err(not_yet(now, self.turn(now, 0, cost)));
        }
        self.take(cost);
        Ok(())
    }

    /// The whole tokens in the bucket at `now`.
    pub fn available(&self, now: Instant) -> u64 {
        quotient(self.capacity().saturating_sub(self.deficit_at(now.as_nanos())), self.price).min(self.burst)
    }

    /// Gives `tokens` back. What does not fit in the burst is lost.
    pub fn refund(&mut self, tokens: u64, now: Instant) {
        self.refill(now.as_nanos());
        self.give_back(tokens);
    }

    /// Takes `tokens` whether or not they are there. The bucket pays off a debt before it grants again.
    pub fn charge(&mut self, tokens: u64, now: Instant) {
        self.refill(now.as_nanos());
        self.take(tokens);
    }

    /// Empties the bucket. A debt stays.
    pub fn drain(&mut self, now: Instant) {
        self.refill(now.as_nanos());
        self.deficit = self.deficit.max(self.capacity());
    }

    /// Refills at `rate` from `now` on. The balance stays as it is.
    pub fn set_rate(&mut self, rate: Rate, now: Instant) {
        self.set_burst(self.burst, now);
        let whole = quotient(self.deficit, self.price);
        let part = (self.deficit - product(whole, self.price)).min(self.price.into()) as u64;
        let (gain, price) = rate.reduced();
        self.deficit = product(whole, price) + u128::from(quotient_up(product(part, price), self.price));
        (self.gain, self.price) = (gain, price);
    }

    /// Holds `burst` tokens from `now` on. A larger bucket has yet to fill, and a smaller one loses the excess.
    ///
    /// # Panics
    ///
    /// If `burst` is zero. [`try_set_burst`](Self::try_set_burst) returns an error instead.
    #[track_caller]
    pub fn set_burst(&mut self, burst: u64, now: Instant) {
        let burst = checked_burst(burst);
        self.refill(now.as_nanos());
        add_product(&mut self.deficit, burst.saturating_sub(self.burst), self.price);
        sub_product(&mut self.deficit, self.burst.saturating_sub(burst), self.price);
        sub_product(&mut self.deficit, self.headroom, 1);
        (self.burst, self.headroom) = (burst, 0);
    }

    /// As [`set_burst`](Self::set_burst), for a value from configuration.
    pub fn try_set_burst(&mut self, burst: u64, now: Instant) -> Result<(), RateError> {
        if burst == 0 {
            return Err(RateError::ZeroBurst);
        }
        self.set_burst(burst, now);
        Ok(())
    }

    /// The tokens that come in `nanos`, rounded up.
    pub(super) fn earned_in(&self, nanos: u64) -> u64 {
        quotient_up(product(nanos, self.gain), self.price)
    }

    /// The units in a full bucket.
    #[inline]
    pub(super) fn capacity(&self) -> u128 {
        product(self.burst, self.price) + u128::from(self.headroom)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    fn deficit_at(&self, time: u64) -> u128 {
        let mut deficit = self.deficit;
        sub_product(&mut deficit, time.saturating_sub(self.last), self.gain);
        deficit
    }

    #[inline]
    fn refill(&mut self, now: u64) {
        self.deficit = self.deficit_at(now);
        self.last = self.last.max(now);
    }
}

#[track_caller]
#[inline]
pub(super) const fn checked_burst(burst: u64) -> u64 {
    assert!(burst > 0, "the burst is 0: make it at least 1");
    burst
}

impl Meter for BucketState {
    type Cost = u64;

    const IS_BUCKET: bool = true;

    #[inline]
    fn fits(&self, cost: u64) -> Result<(), AcquireError> {
        at_most(self.burst, cost)
    }

    /// While someone waits, the bucket may overfill by the slack, so that a late timer loses nothing. After that the
    /// headroom follows the balance back down, and goes at once if the bucket is left alone for the slack.
    #[inline]
    fn advance(&mut self, &Moment { now, slack, waited, .. }: &Moment) {
        if !waited && self.headroom == 0 {
            return self.refill(now);
        }
        let room = match waited {
            true => u64::try_from(product(slack, self.gain)).unwrap_or(u64::MAX),
            false if now > later(self.last, slack) => 0,
            false => self.headroom,
        };
        add_product(&mut self.deficit, room, 1);
        sub_product(&mut self.deficit, self.headroom, 1);
        self.refill(now);
        let unfilled = self.deficit.min(room.into()) as u64;
        sub_product(&mut self.deficit, unfilled, 1);
        self.headroom = room - unfilled;
    }

    #[inline]
    fn is_free(&self, cost: u64) -> bool {
        self.deficit <= product(self.burst - cost, self.price) + u128::from(self.headroom)
    }

    #[inline]
    fn turn(&self, from: u64, ahead: u64, cost: u64) -> u64 {
        let mut short = self.deficit_at(from);
        add_product(&mut short, ahead.saturating_add(cost), self.price);
        sub_product(&mut short, self.burst, self.price);
        sub_product(&mut short, self.headroom, 1);
        if short == 0 { from } else { later(from.max(self.last), quotient_up(short, self.gain)) }
    }

    #[inline]
    fn take(&mut self, cost: u64) {
        add_product(&mut self.deficit, cost, self.price);
    }

    fn give_back(&mut self, tokens: u64) {
        sub_product(&mut self.deficit, tokens, self.price);
    }

    fn balance(&self) -> u64 {
        self.available(Instant::ZERO)
    }

    #[inline]
    fn as_bucket(&mut self) -> Option<&mut BucketState> {
        Some(self)
    }
}
