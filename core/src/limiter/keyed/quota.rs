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

    /// The common case of asking [`bucket`](Self::bucket), where 64 bits hold every step. It gives the balance once
    /// `cost` is taken, or else the nanoseconds to wait.
    #[inline]
    pub(super) fn take(self, cost: u64, refill: Refill, now: u64) -> Option<Result<Refill, u64>> {
        let ((gain @ 1.., price), burst) = (self.reduced, self.burst) else { return None };
        let capacity = burst.saturating_mul(price);
        let owed = refill.full_at.saturating_sub(now).checked_mul(gain)?.saturating_sub(refill.excess);
        let owed = Some(owed).filter(|&owed| owed <= capacity)?.checked_add(cost.checked_mul(price)?)?;
        let time_for = |units: u64| if gain == 1 { units } else { units.div_ceil(gain) };
        if owed > capacity {
            return Some(Err(time_for(owed - capacity)));
        }
        let wait = time_for(owed);
        Some(Ok(Refill { full_at: now.checked_add(wait)?, excess: wait.checked_mul(gain)? - owed }))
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
