//! Run async jobs many at once, at a set pace.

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
