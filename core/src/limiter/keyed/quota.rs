use crate::limiter::bucket_state::checked_burst;
use crate::limiter::wide::{product, quotient_up};
use crate::{BucketState, Rate, RateError};

/// The rate and burst of one key's bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Quota {
    reduced: (u64, u64),
    pub(super) burst: u64,
}

impl Quota {
    /// A bucket that holds `burst` tokens and refills at `rate`. Build each tier once, as in a `const`.
    ///
    /// # Panics
    ///
    /// If `burst` is zero. [`try_new`](Self::try_new) returns an error instead.
    #[track_caller]
    #[inline]
    pub const fn new(rate: Rate, burst: u64) -> Self {
        Self { reduced: rate.reduced(), burst: checked_burst(burst) }
    }

    /// As [`new`](Self::new), for values from configuration.
    pub const fn try_new(rate: Rate, burst: u64) -> Result<Self, RateError> {
        if burst == 0 { Err(RateError::ZeroBurst) } else { Ok(Self::new(rate, burst)) }
    }

    #[inline]
    pub(super) fn is_of(self, bucket: &BucketState) -> bool {
        self.reduced == (bucket.gain, bucket.price) && self.burst == bucket.burst
    }

    /// The common case of taking from [`bucket`](Self::bucket): the tokens are free, and 64 bits hold every step.
    #[inline]
    pub(super) fn take(self, cost: u64, refill: Refill, now: u64) -> Option<Refill> {
        let (gain, price) = self.reduced;
        let owed = refill.full_at.saturating_sub(now).checked_mul(gain)?.saturating_sub(refill.excess);
        let owed = owed.checked_add(cost.checked_mul(price)?)?;
        let (wait, excess) = match gain {
            0 => return None,
            1 => (owed, 0),
            _ => (owed.div_ceil(gain), owed.checked_next_multiple_of(gain)? - owed),
        };
        (owed <= self.burst.saturating_mul(price)).then_some(Refill { full_at: now.checked_add(wait)?, excess })
    }

    /// This quota's bucket at `now`. If another quota left `refill`, the bucket is no worse than empty.
    #[inline]
    pub(super) fn bucket(self, refill: Refill, now: u64) -> BucketState {
        let mut bucket = BucketState::full(self.reduced, self.burst);
        let owed = match refill.full_at.saturating_sub(now) {
            1.. if bucket.gain == 0 => bucket.capacity(),
            wait => product(wait, bucket.gain).saturating_sub(refill.excess.into()),
        };
        (bucket.deficit, bucket.last) = (owed.min(bucket.capacity()), now);
        bucket
    }
}

/// A bucket's balance, in a form that means the same under any quota.
#[derive(Clone, Copy)]
pub(super) struct Refill {
    /// The first nanosecond at which the bucket is full.
    pub(super) full_at: u64,
    /// The units that it has earned beyond full by then.
    pub(super) excess: u64,
}

impl Refill {
    pub(super) const DONE: Self = Self { full_at: 0, excess: 0 };

    #[inline]
    pub(super) fn of(bucket: &BucketState) -> Self {
        let wait = quotient_up(bucket.deficit, bucket.gain);
        let excess = product(wait, bucket.gain).saturating_sub(bucket.deficit) as u64;
        Self { full_at: bucket.last.saturating_add(wait), excess }
    }

    /// Of a bucket that is never full again, it does not tell how much is left.
    #[inline]
    pub(super) fn is_exact(self) -> bool {
        self.full_at < u64::MAX
    }
}
