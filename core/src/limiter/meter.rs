//! What the waiting logic asks of the arithmetic. Times here are nanoseconds, and `u64::MAX` is never.

use core::fmt::Debug;

use super::BucketState;
use super::rate::span;
use super::wide::later;
use crate::{AcquireError, Clock, TryAcquireError};

/// The arithmetic inside a [`RateLimiter`](super::RateLimiter): a bucket, a strict window, or several of them.
///
/// Other crates cannot implement it. They implement [`Limiter`](super::Limiter).
pub trait Meter {
    /// What a call costs: a `u64`, or an array with one for each of several limits.
    type Cost: Tally;

    /// Whether [`as_bucket`](Self::as_bucket) gives one.
    #[doc(hidden)]
    const IS_BUCKET: bool = false;

    /// Refuses a cost that no wait would make room for.
    #[doc(hidden)]
    fn fits(&self, cost: Self::Cost) -> Result<(), AcquireError>;

    /// Lets time pass. The other methods act as of the latest moment given.
    #[doc(hidden)]
    fn advance(&mut self, moment: &Moment);

    /// Whether a `cost` that fits can be taken now.
    #[doc(hidden)]
    fn is_free(&self, cost: Self::Cost) -> bool;

    /// When `cost` can be taken, if nothing is taken before `from` and `ahead` is taken first.
    ///
    /// It may be too early but is never too late. With nothing ahead, it is `from` only if the tokens are free then.
    #[doc(hidden)]
    fn turn(&self, from: u64, ahead: Self::Cost, cost: Self::Cost) -> u64;

    /// Takes tokens, whether or not they are free.
    #[doc(hidden)]
    fn take(&mut self, cost: Self::Cost);

    /// Takes tokens that start to age only at [`release`](Self::release), where the meter can tell the difference.
    #[doc(hidden)]
    #[inline]
    fn hold(&mut self, cost: Self::Cost) {
        self.take(cost);
    }

    #[doc(hidden)]
    fn release(&mut self, _cost: Self::Cost) {}

    #[doc(hidden)]
    fn give_back(&mut self, tokens: Self::Cost);

    #[doc(hidden)]
    fn balance(&self) -> Self::Cost;

    /// This meter if it is a single bucket, which can be shared without a lock.
    #[doc(hidden)]
    #[inline]
    fn as_bucket(&mut self) -> Option<&mut BucketState> {
        None
    }
}

/// One reading of the clock.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub(super) now: u64,
    /// The lateness that the clock declares for its timers.
    pub(super) slack: u64,
    /// Whether anyone has been waiting since the previous moment.
    pub(super) waited: bool,
    /// One grace from now. Any timer that is due has fired by then, and on a simulated clock every woken task has run.
    pub(super) soon: u64,
    /// The earliest time that is less than a grace ago.
    pub(super) lately: u64,
}

impl Moment {
    #[inline]
    pub(super) fn new(now: u64, slack: u64, waited: bool) -> Self {
        let grace = slack.max(1);
        Self { now, slack, waited, soon: later(now, grace), lately: now.saturating_sub(grace - 1) }
    }
}

/// The time now. It stops short of never, so that a turn that never comes is not granted at the end of time.
#[inline]
pub(super) fn reading(clock: &impl Clock) -> u64 {
    clock.now().as_nanos().min(u64::MAX - 1)
}

/// A cost, or a sum of costs.
pub trait Tally: Copy + Debug + PartialEq {
    /// No tokens.
    const ZERO: Self;

    /// The most tokens for every limit.
    const MAX: Self;

    /// `tokens` for every limit.
    fn each(tokens: u64) -> Self;

    /// The cost, if it is for one limit.
    fn single(self) -> Option<u64>;

    /// Combines two tallies limit by limit.
    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self;

    /// Whether this is less than `other` for any limit.
    fn any_below(self, other: Self) -> bool;
}

impl Tally for u64 {
    const ZERO: Self = 0;
    const MAX: Self = u64::MAX;

    #[inline]
    fn each(tokens: u64) -> Self {
        tokens
    }

    #[inline]
    fn single(self) -> Option<u64> {
        Some(self)
    }

    #[inline]
    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        combine(self, other)
    }

    #[inline]
    fn any_below(self, other: Self) -> bool {
        self < other
    }
}

impl<const N: usize> Tally for [u64; N] {
    const ZERO: Self = [0; N];
    const MAX: Self = [u64::MAX; N];

    fn each(tokens: u64) -> Self {
        [tokens; N]
    }

    fn single(self) -> Option<u64> {
        None
    }

    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        core::array::from_fn(|index| combine(self[index], other[index]))
    }

    fn any_below(self, other: Self) -> bool {
        (0..N).any(|index| self[index] < other[index])
    }
}

#[inline]
pub(super) fn at_most(most: u64, asked: u64) -> Result<(), AcquireError> {
    if asked <= most { Ok(()) } else { Err(AcquireError::TooLarge { asked, most }) }
}

/// The refusal at `now` of a caller whose turn is `turn`.
#[inline]
pub(super) fn not_yet(now: u64, turn: u64) -> TryAcquireError {
    TryAcquireError::NotYet(span(if turn == u64::MAX { turn } else { turn.saturating_sub(now) }))
}
