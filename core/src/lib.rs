//! Run async jobs many at once, at a set pace, on any runtime or none.
//!
//! ```
//! use core::time::Duration;
//! use futures_util::StreamExt;
//! use paceline::{Rate, TokenBucket, prelude::*, sim::Sim};
//!
//! let sim = Sim::new();
//! let clock = sim.clock();
//! let fetch = async |id: u32| {
//!     clock.sleep(Duration::from_millis(200)).await;
//!     id
//! };
//!
//! // 10 a second, 4 at once, results in order.
//! let bucket = TokenBucket::new(Rate::per_second(10), 1, &clock);
//! let ids: Vec<_> = sim.run((0..5).rate_limit(&bucket).parallel_map_ordered(4, fetch).collect())?;
//! assert_eq!(ids, [0, 1, 2, 3, 4]);
//! assert_eq!(sim.elapsed(), Duration::from_millis(600));
//! # Ok::<(), paceline::sim::Stalled>(())
//! ```
//!
//! | To set | Use |
//! |---|---|
//! | How many jobs of one stream run, and their order | [`ParallelStreamExt`], [`ParallelIteratorExt`], [`Inline`] |
//! | How many jobs run across tasks | [`Pool`] |
//! | How often | [`TokenBucket`], `StrictWindow`, [`MultiLimiter`], `KeyedBuckets`, or your own [`Limiter`] |
//! | What happens after a failure | [`Retry`], [`Clock::timeout`] |
//!
//! Time comes from a [`Clock`]. `paceline-tokio`, `paceline-smol` and `paceline-embassy` each have one, and the `sim`
//! feature has a simulated one for tests.
//!
//! The crate is `no_std`. With no features it needs no heap; `alloc` and `std`, the default, only add to it.

#![no_std]
#![deny(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod debug;
mod limit_error;
mod limiter;
mod map;
pub mod observe;
mod pipeline;
mod pool;
mod reorder;
mod retry;
#[cfg(feature = "sim")]
pub mod sim;
mod source;
mod sync;
mod time;
mod wait;

pub use limit_error::LimitError;
pub use limiter::{
    BucketState, EndStream, ForKey, InFlight, InlineKeyedBuckets, InlineWindow, KeyTable, KeyedError, KeyedLimiter,
    Limiter, Meter, MultiLimiter, OnRefusal, Quota, Rate, RateError, RateLimiter, Refused, Rule, TokenBucket,
    WithCosts, YieldError,
};
pub use map::{Inline, ParallelMap, Storage};
pub use pipeline::{ParallelIteratorExt, ParallelStreamExt, RateLimit};
pub use pool::{Permit, Pool, Priority};
pub use reorder::{InlineReorderBuffer, InsertError, InsertErrorKind, ReorderBufferIn};
pub use retry::{Cause, GaveUp, Retry, RetryError, Retrying, Setback};
pub use time::{Clock, Instant, TimedOut};
pub use wait::{AcquireError, CriticalSectionLock, DefaultLock, LocalLock, Lock, TryAcquireError};

#[cfg(feature = "std")]
pub use limiter::KeyedBuckets;
#[cfg(feature = "quanta")]
pub use limiter::QuantaClock;
#[cfg(feature = "alloc")]
pub use {limiter::StrictWindow, map::Limit, reorder::ReorderBuffer};
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub use {pool::OwnedPermit, time::DynClock};

/// The futures that this crate's methods return. Code that awaits them need not name them.
pub mod future {
    #[cfg(feature = "quanta")]
    pub use crate::limiter::QuantaSleep;
    pub use crate::limiter::{AcquireKeyed, AcquireTokens, AcquireWithin, Begin};
    pub use crate::pipeline::{ForEach, KeepRunning, TryForEach};
    pub use crate::pool::{PoolAcquire, PoolIdle, PoolRun};
    pub use crate::time::Timeout;
    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    pub use crate::{pool::PoolAcquireOwned, time::DynSleep};
}

/// The traits whose methods make up the API: `use paceline::prelude::*`.
// `Limiter` stays out: in scope, its `acquire` would hide a limiter's own behind an `Arc`.
pub mod prelude {
    pub use crate::{Clock, ParallelIteratorExt, ParallelStreamExt};
}
