//! Exact conversions between ticks and nanoseconds.
//!
//! Readings round down and deadlines round up, so a reading taken at a deadline's tick is never before the deadline.
//! Embassy's own conversions round deadlines down, and overflow after 9 years at 32,768 Hz.

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// A tick rate in lowest terms: `ticks` ticks take exactly `nanos` nanoseconds.
///
/// The rate is a constant in every firmware, so no division is left for the chip to do.
#[derive(Clone, Copy)]
pub(crate) struct TickRate {
    ticks: u64,
    nanos: u64,
}

impl TickRate {
    pub(crate) const fn from_hz(hz: u64) -> Self {
        let common = gcd(hz, NANOS_PER_SECOND);
        let (ticks, nanos) = (hz / common, NANOS_PER_SECOND / common);
        assert!(ticks.checked_mul(nanos).is_some(), "the tick rate is too high to convert exactly");
        Self { ticks, nanos }
    }

    /// The time at which tick number `tick` begins, rounded down. Saturates.
    #[inline(always)]
    pub(crate) const fn nanos_at(self, tick: u64) -> u64 {
        let (periods, rest) = div_rem(tick, self.ticks);
        periods.saturating_mul(self.nanos).saturating_add(div_rem(rest * self.nanos, self.ticks).0)
    }

    /// The first tick that begins at `nanos` or later. Saturates.
    #[inline(always)]
    pub(crate) const fn first_tick_from(self, nanos: u64) -> u64 {
        if self.ticks == 1 {
            return div_ceil(nanos, self.nanos);
        }
        let (periods, rest) = div_rem(nanos, self.nanos);
        periods.saturating_mul(self.ticks).saturating_add(div_ceil(rest * self.ticks, self.nanos))
    }

    /// The length of a tick in nanoseconds, rounded up.
    pub(crate) const fn period(self) -> u64 {
        self.nanos.div_ceil(self.ticks)
    }
}

/// Divides by a constant. The compiler would call its 64-bit division for that, which takes a kilobyte of flash.
#[inline(always)]
const fn div_rem(value: u64, divisor: u64) -> (u64, u64) {
    if divisor.is_power_of_two() {
        return (value / divisor, value % divisor);
    }
    // The reciprocal is rounded down, which leaves the quotient one short at most.
    let quotient = ((value as u128 * (u64::MAX / divisor) as u128) >> 64) as u64;
    let rest = value - quotient * divisor;
    if rest < divisor { (quotient, rest) } else { (quotient + 1, rest - divisor) }
}

#[inline(always)]
const fn div_ceil(value: u64, divisor: u64) -> u64 {
    let (quotient, rest) = div_rem(value, divisor);
    quotient + (rest > 0) as u64
}

const fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CRYSTAL: TickRate = TickRate::from_hz(32_768);

    #[test]
    fn deadlines_round_up_to_a_tick() {
        assert_eq!(CRYSTAL.first_tick_from(1_000_000), 33);
        assert_eq!(CRYSTAL.first_tick_from(900_000), 30);
        assert_eq!(CRYSTAL.first_tick_from(1), 1);
        assert_eq!(CRYSTAL.first_tick_from(0), 0);
        assert_eq!(CRYSTAL.period(), 30_518);
    }

    #[test]
    fn twenty_years_of_uptime_convert_exactly() {
        let seconds = 20 * 365 * 86_400;
        let now = CRYSTAL.nanos_at(seconds * 32_768);
        assert_eq!(now, seconds * NANOS_PER_SECOND);
        assert_eq!(CRYSTAL.first_tick_from(now + 1_000_000), seconds * 32_768 + 33);
    }

    #[test]
    fn every_rate_agrees_with_wide_arithmetic() {
        let saturate = |wide: u128| u64::try_from(wide).unwrap_or(u64::MAX);
        let second = u128::from(NANOS_PER_SECOND);
        let mut rng = fastrand::Rng::with_seed(1);
        // The last is the highest rate that Embassy offers.
        for hz in [1, 3, 1_000, 32_768, 1_000_000, 16_000_000, 72_000_000, 1_000_000_000, 1 << 31, 5_242_880_000] {
            let rate = TickRate::from_hz(hz);
            let spread = (0..10_000).map(|_| rng.u64(..) >> rng.u32(..64));
            let whole_periods = [rate.ticks, rate.nanos].map(|period| [period, u64::MAX / period * period]);
            for value in spread.chain(whole_periods.concat()).chain([0, 1, u64::MAX - 1, u64::MAX]) {
                let (wide, wide_hz) = (u128::from(value), u128::from(hz));
                assert_eq!(rate.nanos_at(value), saturate(wide * second / wide_hz), "tick {value} at {hz} Hz");
                let tick = saturate((wide * wide_hz).div_ceil(second));
                assert_eq!(rate.first_tick_from(value), tick, "{value} ns at {hz} Hz");
            }
        }
    }
}
