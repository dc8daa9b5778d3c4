use core::fmt;
use core::time::Duration;

use super::{Event, Observer};
use crate::sync::const_fn;
use crate::wait::{DefaultLock, Lock, WaitList};

/// An [`Observer`] that adds events up. It needs no heap and can live in a `static`.
pub struct Counters<L: Lock = DefaultLock>(WaitList<L, Counts, (), 0>);

/// What [`Counters`] had counted at one moment. Each number is that of the [`Event`] of the same name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Counts {
    /// Jobs that started.
    pub started: u64,
    /// Jobs that ended well.
    pub finished: u64,
    /// Jobs that ended with an error.
    pub failed: u64,
    /// Jobs that were dropped while they ran.
    pub dropped: u64,
    /// Requests that got their slots or tokens.
    pub granted: u64,
    /// Requests that got an error.
    pub refused: u64,
    /// Jobs and requests that were dropped while they waited.
    pub cancelled: u64,
    /// The sum of all waits that have ended.
    pub waited: Duration,
    /// The sum of all runs that have ended.
    pub ran: Duration,
}

impl Counts {
    const ZERO: Self = Self {
        started: 0,
        finished: 0,
        failed: 0,
        dropped: 0,
        granted: 0,
        refused: 0,
        cancelled: 0,
        waited: Duration::ZERO,
        ran: Duration::ZERO,
    };

    /// Jobs that have started and not ended.
    pub fn running(&self) -> u64 {
        self.started.saturating_sub(self.finished + self.failed + self.dropped)
    }

    fn add(&mut self, event: Event) {
        let (count, total, span) = match event {
            Event::Started { waited } => (&mut self.started, &mut self.waited, waited),
            Event::Finished { ran } => (&mut self.finished, &mut self.ran, ran),
            Event::Failed { ran } => (&mut self.failed, &mut self.ran, ran),
            Event::Dropped { ran } => (&mut self.dropped, &mut self.ran, ran),
            Event::Granted { waited } => (&mut self.granted, &mut self.waited, waited),
            Event::Refused { waited } => (&mut self.refused, &mut self.waited, waited),
            Event::Cancelled { waited } => (&mut self.cancelled, &mut self.waited, waited),
        };
        *count += 1;
        *total = total.saturating_add(span);
    }
}

impl Counters {
    const_fn! {
        /// Counters at zero.
        pub const fn new() -> Self {
            Self::with_lock()
        }
    }
}

impl<L: Lock> Counters<L> {
    const_fn! {
        /// As [`new`](Counters::new), with the [`Lock`] that the type names.
        pub const fn with_lock() -> Self {
            Self(WaitList::new(Counts::ZERO))
        }
    }

    /// All the counts, as of one moment.
    pub fn read(&self) -> Counts {
        self.0.with(|counts, _| *counts)
    }
}

impl<L: Lock> Observer for Counters<L> {
    fn observe(&self, event: Event) {
        self.0.with(|counts, _| counts.add(event));
    }
}

impl Default for Counters {
    fn default() -> Self {
        Self::new()
    }
}

impl<L: Lock> fmt::Debug for Counters<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Counters").field(&self.read()).finish()
    }
}
