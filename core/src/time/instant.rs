use core::ops::{Add, AddAssign, Sub};
use core::time::Duration;

/// A reading of a [`Clock`](crate::Clock): nanoseconds since an origin that the clock chooses.
///
/// All arithmetic saturates, so none of it panics, and adding `Duration::MAX` gives [`Instant::NEVER`].
///
/// ```
/// use core::time::Duration;
/// use paceline::Instant;
///
/// let later = Instant::ZERO + Duration::from_millis(5);
/// assert_eq!(later - Instant::ZERO, Duration::from_millis(5));
/// assert_eq!(Instant::ZERO - later, Duration::ZERO);
/// assert_eq!(later + Duration::MAX, Instant::NEVER);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Instant(u64);

impl Instant {
    /// The clock's origin.
    pub const ZERO: Self = Self(0);

    /// The deadline that does not come, 584 years after the origin.
    pub const NEVER: Self = Self(u64::MAX);

    /// The instant `nanos` nanoseconds after the origin.
    #[inline]
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// Nanoseconds since the origin.
    #[inline]
    pub const fn as_nanos(self) -> u64 {
        self.0
    }
}

/// A span in the unit of [`Instant`], saturating.
#[inline]
pub(crate) const fn nanos(span: Duration) -> u64 {
    span.as_secs().saturating_mul(1_000_000_000).saturating_add(span.subsec_nanos() as u64)
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(nanos(span)))
    }
}

impl AddAssign<Duration> for Instant {
    #[inline]
    fn add_assign(&mut self, span: Duration) {
        *self = *self + span;
    }
}

impl Sub<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(nanos(span)))
    }
}

impl Sub for Instant {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}
