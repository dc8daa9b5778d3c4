//! A number of tokens in a period, and its written form.

use core::fmt;
use core::str::FromStr;
use core::time::Duration;

use super::RateError;
use crate::time::nanos;

/// So many tokens in a period, as an exact ratio.
///
/// It is written `100/s`, `5/250ms` or `1000/min`, with the units `ns`, `us`, `ms`, `s`, `min`, `h` and `d`. The
/// `serde` feature uses the same form. `100/s` and `6000/min` are not equal, since a strict window tells them apart.
///
/// ```
/// use core::time::Duration;
/// use paceline::Rate;
///
/// let rate: Rate = "5/250ms".parse()?;
/// assert_eq!(rate, Rate::new(5, Duration::from_millis(250)));
/// assert_eq!(Rate::per_minute(1000).to_string(), "1000/min");
/// # Ok::<(), paceline::RateError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Rate {
    pub(super) tokens: u64,
    /// The period, or `u64::MAX` for one that never ends.
    pub(super) nanos: u64,
}

const SECOND: u64 = 1_000_000_000;

/// Each unit's length and its spellings, longest unit first. The first spelling is the one printed.
const UNITS: [(u64, &[&str]); 7] = [
    (24 * 60 * 60 * SECOND, &["d", "day", "days"]),
    (60 * 60 * SECOND, &["h", "hr", "hour", "hours"]),
    (60 * SECOND, &["min", "m", "minute", "minutes"]),
    (SECOND, &["s", "sec", "second", "seconds"]),
    (1_000_000, &["ms"]),
    (1_000, &["us", "µs"]),
    (1, &["ns"]),
];

impl Rate {
    /// `tokens` in each `period`. With `Duration::MAX`, spent tokens never come back.
    ///
    /// # Panics
    ///
    /// If either is zero. [`try_new`](Self::try_new) returns an error instead.
    #[track_caller]
    #[inline]
    pub const fn new(tokens: u64, period: Duration) -> Self {
        assert!(tokens > 0, "the rate is 0: give it at least 1 token");
        assert!(!period.is_zero(), "the rate's period is 0: make it at least 1 ns");
        Self { tokens, nanos: nanos(period) }
    }

    /// As [`new`](Self::new), for values from configuration.
    pub const fn try_new(tokens: u64, period: Duration) -> Result<Self, RateError> {
        match (tokens, period.is_zero()) {
            (0, _) => Err(RateError::ZeroTokens),
            (_, true) => Err(RateError::ZeroPeriod),
            _ => Ok(Self::new(tokens, period)),
        }
    }

    /// `tokens` a second. Panics on zero.
    #[track_caller]
    #[inline]
    pub const fn per_second(tokens: u64) -> Self {
        Self::new(tokens, Duration::from_secs(1))
    }

    /// `tokens` a minute. Panics on zero.
    #[track_caller]
    #[inline]
    pub const fn per_minute(tokens: u64) -> Self {
        Self::new(tokens, Duration::from_secs(60))
    }

    /// The number of tokens in a period.
    pub const fn tokens(self) -> u64 {
        self.tokens
    }

    /// The period.
    pub const fn period(self) -> Duration {
        span(self.nanos)
    }

    /// Tokens and nanoseconds in lowest terms. A period that never ends earns no tokens.
    #[inline]
    pub(super) const fn reduced(self) -> (u64, u64) {
        if self.nanos == u64::MAX {
            return (0, 1);
        }
        let (mut divisor, mut rest) = (self.tokens, self.nanos);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        match (self.tokens.checked_div(divisor), self.nanos.checked_div(divisor)) {
            (Some(tokens), Some(nanos)) => (tokens, nanos),
            _ => (0, 1),
        }
    }
}

/// Nanoseconds as a duration, where the most of each means never.
#[inline]
pub(super) const fn span(nanos: u64) -> Duration {
    if nanos == u64::MAX { Duration::MAX } else { Duration::from_nanos(nanos) }
}

impl FromStr for Rate {
    type Err = RateError;

    fn from_str(text: &str) -> Result<Self, RateError> {
        let (tokens, period) = text.split_once('/').ok_or(RateError::MissingPeriod)?;
        let tokens = tokens.trim().parse().map_err(|_| RateError::BadTokens)?;
        Self::try_new(tokens, span(parse_period(period.trim()).ok_or(RateError::BadPeriod)?))
    }
}

fn parse_period(text: &str) -> Option<u64> {
    let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let count = if count.is_empty() { 1 } else { count.parse().ok()? };
    let (length, _) = UNITS.iter().find(|(_, names)| names.contains(&unit.trim_start()))?;
    length.checked_mul(count)
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (length, names) =
            UNITS.into_iter().find(|(length, _)| self.nanos.is_multiple_of(*length)).ok_or(fmt::Error)?;
        match self.nanos / length {
            1 => write!(f, "{}/{}", self.tokens, names[0]),
            count => write!(f, "{}/{count}{}", self.tokens, names[0]),
        }
    }
}

impl fmt::Debug for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Rate {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Rate {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;

        impl serde::de::Visitor<'_> for Text {
            type Value = Rate;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a rate such as \"100/s\"")
            }

            fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Rate, E> {
                text.parse().map_err(|error| E::custom(format_args!("{text:?}: {error}")))
            }
        }

        deserializer.deserialize_str(Text)
    }
}
