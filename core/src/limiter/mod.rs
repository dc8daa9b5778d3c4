//! Limits on how often things happen.

mod interface;

pub use interface::{EndStream, Limiter, OnRefusal, Refused, YieldError};
