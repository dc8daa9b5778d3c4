use std::time::Duration;

use futures_util::FutureExt;
use paceline::{Clock, Instant, Limit};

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
    /// Whether the clock's timers accept only their executor's wakers.
    pub task_wakers_only: bool,
    start: Instant,
}

impl<C: Clock> Rig<C> {
    /// A rig whose case starts now.
    pub fn new(clock: C, exact: bool) -> Self {
        Self { start: clock.now(), clock, exact, task_wakers_only: false }
    }

    /// Sleeps for `millis`.
    pub fn sleep(&self, millis: u64) -> C::Sleep {
        self.clock.sleep(ms(millis))
    }

    /// Gives `value` once `millis` have passed from this call.
    pub fn after<T>(&self, millis: u64, value: T) -> impl Future<Output = T> + use<C, T> {
        self.sleep(millis).map(|()| value)
    }

    /// The same rig, counting from now.
    pub fn restarted(&self) -> Rig<&C> {
        Rig { task_wakers_only: self.task_wakers_only, ..Rig::new(&self.clock, self.exact) }
    }

    /// A limit for a map on the heap that suits this clock.
    pub fn limit(&self, jobs: usize) -> Limit {
        if self.task_wakers_only { Limit::new(jobs).share_task_waker() } else { Limit::new(jobs) }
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
