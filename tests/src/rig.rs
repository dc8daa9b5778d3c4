use std::time::Duration;

use paceline::{Clock, Instant};

/// A span of milliseconds.
pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// What a conformance case is given: a clock, and checks that are exact on virtual time and lower bounds on real time.
#[derive(Clone, Debug)]
pub struct Rig<C> {
    /// The clock under test.
    pub clock: C,
    /// Whether time is virtual.
    pub exact: bool,
    start: Instant,
}

impl<C: Clock> Rig<C> {
    /// A rig whose case starts now.
    pub fn new(clock: C, exact: bool) -> Self {
        Self { start: clock.now(), clock, exact }
    }

    /// Sleeps for `millis`.
    pub fn sleep(&self, millis: u64) -> C::Sleep {
        self.clock.sleep(ms(millis))
    }

    /// Time since the case started.
    pub fn elapsed(&self) -> Duration {
        self.clock.now() - self.start
    }

    /// Checks that `millis` have passed since the case started.
    #[track_caller]
    pub fn assert_now(&self, millis: u64) {
        self.assert_times(&[self.elapsed()], &[millis]);
    }

    /// Checks readings of [`elapsed`](Self::elapsed) against their right values in milliseconds.
    #[track_caller]
    pub fn assert_times(&self, seen: &[Duration], millis: &[u64]) {
        let right: Vec<_> = millis.iter().copied().map(ms).collect();
        if self.exact {
            assert_eq!(seen, right);
        } else {
            let none_early = seen.len() == right.len() && seen.iter().zip(&right).all(|(seen, right)| seen >= right);
            assert!(none_early, "saw {seen:?}, where the earliest right times are {right:?}");
        }
    }
}
