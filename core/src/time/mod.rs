//! Time as the rest of the crate sees it: an instant, a clock, and a timeout built on the two.

mod clock;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod erased;
mod instant;
mod timeout;

pub use clock::Clock;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub use erased::{DynClock, DynSleep};
pub use instant::Instant;
pub(crate) use instant::nanos;
pub use timeout::{TimedOut, Timeout};
