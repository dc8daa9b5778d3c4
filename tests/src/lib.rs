//! What the conformance suite and the benchmarks share.

pub mod bench;
#[cfg(test)]
mod chart;
#[cfg(any(test, doctest))]
mod manual;
mod rig;
pub mod runners;

pub use rig::{Rig, ms};
