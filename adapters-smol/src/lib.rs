//! [paceline] on smol.

#![forbid(unsafe_code)]

mod clock;

pub use clock::{SmolClock, SmolSleep};
