//! Seeing what happened: counters, `tracing` events and timelines.
//!
//! Nothing here is built into the map, the pool or the limiters. A [`Watch`] wraps their futures and tells an
//! [`Observer`], so what is not wrapped costs nothing.
//!
//! ```
//! use core::time::Duration;
//! use futures_util::future::join_all;
//! use paceline::observe::{Counters, Watch};
//! use paceline::{Clock, Pool, sim::Sim};
//!
//! static COUNTERS: Counters = Counters::new();
//!
//! let (sim, pool) = (Sim::new(), Pool::new(1));
//! let watch = Watch::new(sim.clock(), &COUNTERS);
//! let job = || async { sim.clock().sleep(Duration::from_secs(1)).await };
//! sim.run(join_all((0..3).map(|_| pool.run(watch.job(job())))))?;
//!
//! let counts = COUNTERS.read();
//! assert_eq!((counts.finished, counts.waited), (3, Duration::from_secs(1 + 2)));
//! # Ok::<(), paceline::sim::Stalled>(())
//! ```

mod counters;
mod event;
mod job;
mod request;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod timeline;
#[cfg(feature = "tracing")]
mod tracer;
mod watch;

pub use counters::{Counters, Counts};
pub use event::{Event, Observer};
pub use job::WatchedJob;
pub use request::{WatchedAcquire, WatchedLimiter};
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub use timeline::{Chart, Timeline, TimelineRow};
#[cfg(feature = "tracing")]
pub use tracer::Tracer;
pub use watch::Watch;
