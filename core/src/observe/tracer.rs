use super::{Event, Observer};

/// An [`Observer`] that passes events to [`tracing`], with the target `paceline`.
///
/// The message is the event's name in lower case. The fields are `name`, and `waited` or `ran`. Failures and refusals
/// are at the level `INFO`, and the rest at `DEBUG`.
///
/// ```
/// use paceline::observe::{Counters, Tracer, Watch};
///
/// let counters = Counters::new();
/// let watch = Watch::new(paceline::sim::Sim::new().clock(), (&counters, Tracer::new("uploads")));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Tracer {
    name: &'static str,
}

impl Tracer {
    /// A tracer whose events carry `name`, to tell one map, pool or limiter from another.
    pub const fn new(name: &'static str) -> Self {
        Self { name }
    }
}

impl Observer for Tracer {
    fn observe(&self, event: Event) {
        let name = self.name;
        match event {
            Event::Started { waited } => tracing::debug!(target: "paceline", name, ?waited, "started"),
            Event::Finished { ran } => tracing::debug!(target: "paceline", name, ?ran, "finished"),
            Event::Failed { ran } => tracing::info!(target: "paceline", name, ?ran, "failed"),
            Event::Dropped { ran } => tracing::debug!(target: "paceline", name, ?ran, "dropped"),
            Event::Granted { waited } => tracing::debug!(target: "paceline", name, ?waited, "granted"),
            Event::Refused { waited } => tracing::info!(target: "paceline", name, ?waited, "refused"),
            Event::Cancelled { waited } => tracing::debug!(target: "paceline", name, ?waited, "cancelled"),
        }
    }
}
