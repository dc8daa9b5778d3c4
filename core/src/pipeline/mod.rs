//! Joining maps and limiters into pipelines, and running those to their end.

mod ext;
mod for_each;
mod keep_running;
mod rate_limit;

pub use ext::{ParallelIteratorExt, ParallelStreamExt};
pub use for_each::{ForEach, TryForEach};
pub use keep_running::KeepRunning;
pub use rate_limit::RateLimit;
