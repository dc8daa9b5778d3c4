//! A token bucket for each client or host.
//!
//! A full bucket with no waiters is the same as a new one, so its key is *idle* and can be forgotten. No other key
//! ever is, and so no key gains tokens by being forgotten.

mod acquire;
#[cfg(feature = "std")]
mod arena;
mod error;
#[cfg(feature = "std")]
mod hasher;
#[cfg(feature = "std")]
mod heap;
mod inline;
mod limiter;
mod quota;
#[cfg(feature = "std")]
mod shard;
mod slot;

pub use acquire::AcquireKeyed;
pub use error::KeyedError;
#[cfg(feature = "std")]
pub use heap::KeyedBuckets;
pub use inline::InlineKeyedBuckets;
pub use limiter::{ForKey, KeyTable, KeyedLimiter};
pub use quota::Quota;
