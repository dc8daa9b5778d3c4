use core::fmt;

/// Why a [`Rate`](super::Rate) or a limiter cannot be built from the values given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum RateError {
    /// The rate has no tokens.
    ZeroTokens,
    /// The rate's period is zero.
    ZeroPeriod,
    /// The burst is zero.
    ZeroBurst,
    /// The cap on keys is zero.
    ZeroKeys,
    /// The text has no `/`.
    MissingPeriod,
    /// The text before the `/` is not a whole number that fits a `u64`.
    BadTokens,
    /// The text after the `/` is not a unit, or a whole number and a unit, of less than 584 years.
    BadPeriod,
}

impl fmt::Display for RateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ZeroTokens => "the rate is 0: give it at least 1 token",
            Self::ZeroPeriod => "the rate's period is 0: make it at least 1 ns",
            Self::ZeroBurst => "the burst is 0: make it at least 1",
            Self::ZeroKeys => "max_keys is 0: make it at least 1",
            Self::MissingPeriod => "a rate needs a period: write it like 100/s, 5/250ms or 1000/min",
            Self::BadTokens => "a rate starts with a whole number below 2^64: write 100/s, or 1/2s for 0.5 a second",
            Self::BadPeriod => {
                "a rate's period is a unit (ns, us, ms, s, min, h or d), alone or after a whole number, and is less \
                 than 584 years: write it like 100/s or 5/250ms"
            }
        })
    }
}

impl core::error::Error for RateError {}
