//! Several limits behind one lock, so that a call takes from all of them or from none.

#[cfg(feature = "alloc")]
use alloc::collections::VecDeque;

use super::meter::{Meter, Moment};
#[cfg(feature = "alloc")]
use super::window_state::{Entry, Window};
use super::{AcquireTokens, BucketState, Limiter, Rate, RateError, RateLimiter, YieldError};
use crate::debug::debug_by_name;
use crate::sync::const_fn;
use crate::{AcquireError, Clock, DefaultLock, Lock};

/// Several limits at once. A call names its cost for each, and takes nothing from one while it waits for another.
///
/// ```
/// use core::time::Duration;
/// use paceline::{MultiLimiter, Rate, Rule, sim::Sim};
///
/// let sim = Sim::new();
/// let requests = Rule::window(Rate::per_minute(500));
/// let model_tokens = Rule::bucket(Rate::per_minute(60_000), 8_000);
/// let api = MultiLimiter::new([requests, model_tokens], sim.clock());
///
/// api.try_acquire([1, 8_000])?;
/// assert!(api.try_acquire([1, 3_000]).is_err());
/// assert_eq!(api.available(), [499, 0]);
///
/// // The reply was shorter than allowed for.
/// api.refund([0, 1_000]);
/// assert_eq!(sim.run(api.acquire([1, 3_000])), Ok(Ok(())));
/// assert_eq!(sim.elapsed(), Duration::from_secs(2));
/// # Ok::<(), paceline::TryAcquireError>(())
/// ```
pub type MultiLimiter<C, const N: usize, L = DefaultLock> = RateLimiter<[Rule; N], C, L>;

/// One of the limits in a [`MultiLimiter`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Rule(Kind);

#[derive(Clone, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
enum Kind {
    Bucket(BucketState),
    #[cfg(feature = "alloc")]
    Window(Window<VecDeque<Entry>>),
}

impl Rule {
    /// A token bucket that starts full.
    ///
    /// # Panics
    ///
    /// If `burst` is zero. [`try_bucket`](Self::try_bucket) returns an error instead.
    #[track_caller]
    pub const fn bucket(rate: Rate, burst: u64) -> Self {
        Self(Kind::Bucket(BucketState::new(rate, burst)))
    }

    /// As [`bucket`](Self::bucket), for values from configuration.
    pub fn try_bucket(rate: Rate, burst: u64) -> Result<Self, RateError> {
        Ok(Self(Kind::Bucket(BucketState::try_new(rate, burst)?)))
    }

    /// A strict window.
    #[cfg(feature = "alloc")]
    pub const fn window(rate: Rate) -> Self {
        Self(Kind::Window(Window::new(rate, VecDeque::new())))
    }
}

/// Evaluates `$body` on the meter in a rule's `$kind`, with no dynamic call.
macro_rules! with_meter {
    ($kind:expr, |$meter:ident| $body:expr) => {
        match $kind {
            Kind::Bucket($meter) => $body,
            #[cfg(feature = "alloc")]
            Kind::Window($meter) => $body,
        }
    };
}

impl<const N: usize> Meter for [Rule; N] {
    type Cost = [u64; N];

    #[inline]
    fn fits(&self, costs: [u64; N]) -> Result<(), AcquireError> {
        (0..N).try_for_each(|at| with_meter!(&self[at].0, |meter| meter.fits(costs[at])))
    }

    #[inline]
    fn advance(&mut self, moment: &Moment) {
        (0..N).for_each(|at| with_meter!(&mut self[at].0, |meter| meter.advance(moment)));
    }

    #[inline]
    fn is_free(&self, costs: [u64; N]) -> bool {
        (0..N).all(|at| with_meter!(&self[at].0, |meter| meter.is_free(costs[at])))
    }

    #[inline]
    fn turn(&self, from: u64, ahead: [u64; N], costs: [u64; N]) -> u64 {
        (0..N).map(|at| with_meter!(&self[at].0, |meter| meter.turn(from, ahead[at], costs[at]))).fold(from, u64::max)
    }

    #[inline]
    fn take(&mut self, costs: [u64; N]) {
        (0..N).for_each(|at| with_meter!(&mut self[at].0, |meter| meter.take(costs[at])));
    }

    fn hold(&mut self, costs: [u64; N]) {
        (0..N).for_each(|at| with_meter!(&mut self[at].0, |meter| meter.hold(costs[at])));
    }

    fn release(&mut self, costs: [u64; N]) {
        (0..N).for_each(|at| with_meter!(&mut self[at].0, |meter| meter.release(costs[at])));
    }

    fn give_back(&mut self, tokens: [u64; N]) {
        (0..N).for_each(|at| with_meter!(&mut self[at].0, |meter| meter.give_back(tokens[at])));
    }

    fn balance(&self) -> [u64; N] {
        self.each_ref().map(|rule| with_meter!(&rule.0, |meter| meter.balance()))
    }
}

impl<C: Clock, const N: usize> MultiLimiter<C, N> {
    const_fn! {
        /// A limiter that keeps to all of `rules`. It can live in a `static`.
        pub const fn new(rules: [Rule; N], clock: C) -> Self {
            Self::with_lock(rules, clock)
        }
    }
}

impl<C: Clock, const N: usize, L: Lock> MultiLimiter<C, N, L> {
    const_fn! {
        /// As [`new`](Self::new), behind the [`Lock`] that the type names.
        pub const fn with_lock(rules: [Rule; N], clock: C) -> Self {
            Self::from_meter(rules, clock)
        }
    }

    /// A [`Limiter`] that turns its one cost into a cost for each rule.
    ///
    /// ```
    /// use paceline::{Limiter, MultiLimiter, Rate, Rule, sim::Sim};
    ///
    /// let sim = Sim::new();
    /// let rules = [Rule::window(Rate::per_second(10)), Rule::window(Rate::per_second(4096))];
    /// let uplink = MultiLimiter::new(rules, sim.clock());
    /// let by_size = uplink.with_costs(|bytes| [1, bytes]);
    /// assert_eq!(sim.run(by_size.acquire(96)), Ok(Ok(())));
    /// assert_eq!(uplink.available(), [9, 4000]);
    /// ```
    pub fn with_costs<F: Fn(u64) -> [u64; N]>(&self, costs: F) -> WithCosts<'_, C, N, F, L> {
        WithCosts { limiter: self, costs }
    }
}

/// The limiter of [`MultiLimiter::with_costs`](RateLimiter::with_costs).
pub struct WithCosts<'a, C, const N: usize, F, L = DefaultLock> {
    limiter: &'a MultiLimiter<C, N, L>,
    costs: F,
}

impl<C: Clock, const N: usize, F: Fn(u64) -> [u64; N], L: Lock> Limiter for WithCosts<'_, C, N, F, L> {
    type Error = AcquireError;
    type OnRefusal = YieldError;
    type Acquire<'a>
        = AcquireTokens<'a, [Rule; N], C, L>
    where
        Self: 'a;

    fn acquire(&self, cost: u64) -> Self::Acquire<'_> {
        self.limiter.acquire((self.costs)(cost))
    }
}

debug_by_name!([C, const N: usize, F, L] WithCosts<'_, C, N, F, L>);
