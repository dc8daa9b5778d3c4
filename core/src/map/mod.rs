//! The concurrent map.
//!
//! One [engine](engine) serves every form. It keeps running jobs in [slots](slots) and finished results in a ring, both
//! supplied by the [storage](storage) that the caller chose. [`jobs`] decides which slots to poll, and a
//! [policy](policy) decides what a failure means.

mod engine;
mod jobs;
#[cfg(feature = "alloc")]
mod limit;
mod policy;
mod slots;
mod storage;
#[cfg_attr(not(all(feature = "alloc", target_has_atomic = "ptr", not(target_os = "none"))), path = "wake/absent.rs")]
mod wake;

pub use engine::ParallelMap;
#[cfg(feature = "alloc")]
pub use limit::Limit;
pub(crate) use policy::Policy;
pub(crate) use policy::{CarryOn, FailFast};
pub use storage::{Inline, Storage};
