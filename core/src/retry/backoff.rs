//! The series of delays, in nanoseconds: no clock, no float and no division.

use fastrand::Rng;

const DEFAULT_CAP: u64 = 60_000_000_000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Backoff {
    pub first: u64,
    pub factor: u32,
    pub cap: Option<u64>,
    pub jitter: bool,
}

/// How far one operation has come in the series.
pub(super) struct Delays {
    /// Before the cap and jitter.
    next: u64,
    rng: Rng,
}

impl Backoff {
    pub const DEFAULT: Self = Self { first: 100_000_000, factor: 2, cap: None, jitter: true };

    #[inline]
    pub fn start(&self, seed: impl FnOnce() -> u64) -> Delays {
        Delays { next: self.first, rng: Rng::with_seed(if self.jitter { seed() } else { 0 }) }
    }

    #[inline]
    pub fn next(&self, delays: &mut Delays) -> u64 {
        let full = delays.next.min(self.cap.unwrap_or(self.first.max(DEFAULT_CAP)));
        delays.next = full.saturating_mul(self.factor.into());
        // Jitter only takes away, so it never passes the cap and is as wide there as anywhere. Half of never is never.
        if self.jitter && full != u64::MAX { full - share(full / 2, delays.rng.u32(..)) } else { full }
    }
}

/// `whole * fraction / 2^32`.
#[inline]
fn share(whole: u64, fraction: u32) -> u64 {
    ((u128::from(whole) * u128::from(fraction)) >> 32) as u64
}
