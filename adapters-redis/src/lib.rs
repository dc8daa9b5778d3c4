//! One [paceline] rate limit shared by many machines, kept on Redis or Valkey.
//!
//! A [`SharedLimiter`] is a token bucket or a strict window that lives on a [`Server`]. It is a
//! [`Limiter`](paceline::Limiter), so `rate_limit` and retry take it as they take a local one.
//!
//! ```no_run
//! use paceline::Rate;
//! use paceline_redis::{Server, SharedLimiter};
//! use paceline_tokio::TokioClock;
//!
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! let server = Server::open("redis://127.0.0.1:6379", TokioClock::new())?;
//! let quota = SharedLimiter::bucket(Rate::per_second(200), 10, &server, "geocoder");
//! quota.acquire(1).await?;
//! # Ok(()) }
//! ```
//!
//! Turn on the feature `tokio` (the default), `smol` or both.

#![forbid(unsafe_code)]

mod caller;
mod connection;
mod dispatch;
mod error;
mod grant;
mod instance;
mod limiter;
mod line;
mod outbox;
mod rule;
mod runtime;
mod script;
mod server;

pub use error::{AcquireError, ConfigError, ServerError, ServerErrorKind, TryAcquireError};
pub use limiter::{Acquire, SharedLimiter};
pub use runtime::Runtime;
pub use server::Server;

/// No change made under these locks can be left half done, so a panic elsewhere need not spread.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/sharing-a-quota.md")]
struct Manual;
