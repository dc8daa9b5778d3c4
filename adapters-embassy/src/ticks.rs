//! Exact conversions between ticks and nanoseconds.
//!
//! Readings round down and deadlines round up, so a reading taken at a deadline's tick is never before the deadline.
//! Embassy's own conversions round deadlines down, and overflow after 9 years at 32,768 Hz.

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// A tick rate in lowest terms: `ticks` ticks take exactly `nanos` nanoseconds.
///
/// The rate is a constant in every firmware, so the compiler drops the divisions by 1 and turns most others to shifts.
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
        let (periods, rest) = (tick / self.ticks, tick % self.ticks);
        periods.saturating_mul(self.nanos).saturating_add(rest * self.nanos / self.ticks)
    }

    /// The first tick that begins at `nanos` or later. Saturates.
    #[inline(always)]
    pub(crate) const fn first_tick_from(self, nanos: u64) -> u64 {
        if self.ticks == 1 {
            return nanos.div_ceil(self.nanos);
        }
        let (periods, rest) = (nanos / self.nanos, nanos % self.nanos);
        periods.saturating_mul(self.ticks).saturating_add((rest * self.ticks).div_ceil(self.nanos))
    }

    /// The length of a tick in nanoseconds, rounded up.
    pub(crate) const fn period(self) -> u64 {
        self.nanos.div_ceil(self.ticks)
    }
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
            for value in spread.chain([0, 1, u64::MAX - 1, u64::MAX]) {
                let (wide, wide_hz) = (u128::from(value), u128::from(hz));
                assert_eq!(rate.nanos_at(value), saturate(wide * second / wide_hz), "tick {value} at {hz} Hz");
                let tick = saturate((wide * wide_hz).div_ceil(second));
                assert_eq!(rate.first_tick_from(value), tick, "{value} ns at {hz} Hz");
            }
        }
    }
}
