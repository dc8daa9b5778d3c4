//! A quota in the numbers that the scripts work with: whole, and small enough that a double holds every sum exactly.

use std::time::Duration;

use paceline::{BucketState, Rate};

use crate::ConfigError;

/// The largest number that a script is given. Any three add up to less than 2^53, where doubles start to round.
pub(crate) const EXACT: u64 = 1 << 51;

/// The time that tokens have to reach their waiter, before the round trip is added. It covers a busy scheduler.
const USUAL_HOLD: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rule {
    pub(crate) rate: Rate,
    /// The most tokens that are free at once.
    pub(crate) most: u64,
    pub(crate) kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A token is `per_token` credits, and each microsecond earns `per_micro` of them.
    Bucket {
        per_micro: u64,
        per_token: u64,
    },
    Window,
}

impl Rule {
    pub(crate) fn bucket(rate: Rate, burst: u64) -> Result<Self, ConfigError> {
        BucketState::try_new(rate, burst).map_err(ConfigError::Rate)?;
        let (tokens, nanos) = (u128::from(rate.tokens()) * 1000, rate.period().as_nanos());
        let common = gcd(tokens, nanos);
        let (per_micro, per_token) = (tokens / common, nanos / common);
        if per_micro.max(per_token.saturating_mul(burst.into())) > EXACT.into() {
            return Err(ConfigError::InexactBucket { rate, burst });
        }
        Ok(Self { rate, most: burst, kind: Kind::Bucket { per_micro: per_micro as u64, per_token: per_token as u64 } })
    }

    pub(crate) fn window(rate: Rate) -> Result<Self, ConfigError> {
        if rate.tokens() > EXACT || rate.period() > Duration::from_micros(EXACT) {
            return Err(ConfigError::InexactWindow(rate));
        }
        Ok(Self { rate, most: rate.tokens(), kind: Kind::Window })
    }

    /// The time in which the rate gives `tokens`.
    pub(crate) fn share(&self, tokens: u64) -> Duration {
        let nanos = self.rate.period().as_nanos().saturating_mul(tokens.into()) / u128::from(self.rate.tokens());
        Duration::from_nanos(nanos.try_into().unwrap_or(u64::MAX))
    }

    /// How long fetched tokens stay good, round trip aside.
    ///
    /// Rare tokens keep longer, as losing one costs more. A window counts a grant for this much longer than its
    /// period, so a short window gets a short hold.
    pub(crate) fn hold(&self) -> Duration {
        let hold = (self.share(1) / 50).clamp(USUAL_HOLD, Duration::from_secs(1));
        match self.kind {
            Kind::Bucket { .. } => hold,
            Kind::Window => hold.min((self.rate.period() / 20).max(Duration::from_millis(2))),
        }
    }
}

fn gcd(a: u128, b: u128) -> u128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MONTH: Duration = Duration::from_secs(30 * 86_400);

    #[test]
    fn a_rate_is_reduced_to_credits_a_microsecond() {
        let kind = |rate, burst| Rule::bucket(rate, burst).unwrap().kind;
        assert_eq!(kind(Rate::per_second(200), 10), Kind::Bucket { per_micro: 1, per_token: 5000 });
        assert_eq!(kind(Rate::per_second(3), 5), Kind::Bucket { per_micro: 3, per_token: 1_000_000 });
        let fast = 100_000_000_000;
        assert_eq!(kind(Rate::per_second(fast), fast), Kind::Bucket { per_micro: 100_000, per_token: 1 });
    }

    #[test]
    fn the_exact_range_ends_where_it_is_stated() {
        let rate = Rate::new(7, MONTH);
        assert!(Rule::bucket(rate, 868).is_ok());
        assert_eq!(Rule::bucket(rate, 869).unwrap_err(), ConfigError::InexactBucket { rate, burst: 869 });
        assert!(Rule::bucket(Rate::new(1_000_000, MONTH), 1_000_000).is_ok());
        assert!(Rule::window(Rate::new(EXACT, Duration::from_micros(EXACT))).is_ok());
        assert!(Rule::window(Rate::per_second(EXACT + 1)).is_err());
        assert!(Rule::window(Rate::new(1, Duration::from_micros(EXACT + 1))).is_err());
        assert!(matches!(Rule::bucket(rate, 0), Err(ConfigError::Rate(_))));
    }
}
