//! Limits on how often things happen.
//!
//! A [`Meter`] is pure arithmetic: a bucket, a strict window or several of them. A `line` adds the waiters to any
//! meter, with `look` and `review` saying when each is polled. A `gate` adds the lock, a `wait` one caller's timer, and
//! a [`RateLimiter`] the clock. Keyed buckets lend a gate to each key that needs one.

mod acquire;
mod bucket;
mod bucket_state;
mod error;
mod gate;
mod in_flight;
mod interface;
mod keyed;
mod line;
mod look;
mod meter;
mod multi;
#[cfg(feature = "quanta")]
mod quanta_clock;
mod rate;
mod rate_limiter;
mod review;
#[cfg(all(feature = "std", target_has_atomic = "64"))]
mod shortcut;
mod wait;
mod wide;
mod window;
mod window_state;

pub use acquire::{AcquireTokens, AcquireWithin};
pub use bucket::TokenBucket;
pub use bucket_state::BucketState;
pub use error::RateError;
pub use in_flight::{Begin, InFlight};
pub use interface::{EndStream, Limiter, OnRefusal, Refused, YieldError};
pub use keyed::*;
pub use meter::Meter;
pub use multi::{MultiLimiter, Rule, WithCosts};
#[cfg(feature = "quanta")]
pub use quanta_clock::{QuantaClock, QuantaSleep};
pub use rate::Rate;
pub use rate_limiter::RateLimiter;
pub use window::InlineWindow;
#[cfg(feature = "alloc")]
pub use window::StrictWindow;
