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

mod limiter;
pub use limiter::*;

mod retry;

pub mod observe;

#[cfg(feature = "sim")]
pub mod sim;
