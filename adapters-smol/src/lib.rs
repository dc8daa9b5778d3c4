//! [paceline] on smol.
//!
//! - [`SmolClock`] is the clock for limiters, retry and timeouts.
//! - A map runs all its jobs on the task that polls it. Wrap each in [`spawn()`] or [`spawn_blocking`] to use every
//!   core, with the same limit, order and backpressure.

#![forbid(unsafe_code)]

mod clock;
mod spawn;

pub use clock::{SmolClock, SmolSleep};
pub use spawn::{spawn, spawn_blocking};
