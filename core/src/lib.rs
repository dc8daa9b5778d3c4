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

mod time;
pub use time::*;

mod sync;

mod wait;
pub use wait::*;

mod pool;
pub use pool::*;

mod limiter;
pub use limiter::*;

mod retry;
pub use retry::*;

mod reorder;
pub use reorder::*;

mod source;

mod map;
pub use map::*;

mod pipeline;
pub use pipeline::*;

/// The traits whose methods make up the API: `use paceline::prelude::*`.
pub mod prelude {
    pub use crate::{Clock, Limiter, ParallelIteratorExt, ParallelStreamExt};
}

pub mod observe;

#[cfg(feature = "sim")]
pub mod sim;
