use core::time::Duration;

/// Something that a [`Watch`](super::Watch) saw.
///
/// A job gives `Started` and then one of `Finished`, `Failed` and `Dropped`, or else `Cancelled` alone. A request for
/// slots or tokens gives one of `Granted`, `Refused` and `Cancelled`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Event {
    /// A job was first polled.
    Started {
        /// Since it was wrapped.
        waited: Duration,
    },
    /// A job ended, and not with an error.
    Finished {
        /// Since it started.
        ran: Duration,
    },
    /// A job wrapped by [`try_job`](super::Watch::try_job) ended with an error.
    Failed {
        /// Since it started.
        ran: Duration,
    },
    /// A job was dropped while it ran, or after it panicked.
    Dropped {
        /// Since it started.
        ran: Duration,
    },
    /// A request got its slots or tokens.
    Granted {
        /// Since it was made.
        waited: Duration,
    },
    /// A request got an error.
    Refused {
        /// Since it was made.
        waited: Duration,
    },
    /// A job was dropped before it started, or a request before its answer.
    Cancelled {
        /// Since it was wrapped or made.
        waited: Duration,
    },
}

/// Takes the events of a [`Watch`](super::Watch). A pair of observers is one too, and both get every event.
///
/// ```
/// use paceline::observe::{Event, Observer};
///
/// struct SlowJobs;
///
/// impl Observer for SlowJobs {
///     fn observe(&self, event: Event) {
///         if let Event::Finished { ran } = event && ran.as_secs() >= 5 {
///             eprintln!("a job took {ran:?}");
///         }
///     }
/// }
/// ```
pub trait Observer {
    /// Called from the poll or drop in which `event` happens, with no lock held.
    fn observe(&self, event: Event);
}

impl<A: Observer, B: Observer> Observer for (A, B) {
    fn observe(&self, event: Event) {
        self.0.observe(event);
        self.1.observe(event);
    }
}

macro_rules! observer_behind {
    ($pointer:ty) => {
        impl<O: Observer + ?Sized> Observer for $pointer {
            fn observe(&self, event: Event) {
                O::observe(self, event);
            }
        }
    };
}

observer_behind!(&O);
#[cfg(feature = "alloc")]
observer_behind!(alloc::rc::Rc<O>);
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
observer_behind!(alloc::sync::Arc<O>);
