//! What the conformance suite and the benchmarks share.

pub mod bench;
mod rig;
pub mod runners;

pub use rig::{Rig, ms};
