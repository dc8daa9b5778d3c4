//! [paceline] on tokio.

#![forbid(unsafe_code)]

mod clock;

pub use clock::{TokioClock, TokioSleep};
