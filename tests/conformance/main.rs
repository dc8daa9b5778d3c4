//! One suite, written over `Clock` and run on every clock.

mod limiter;
mod map;
mod pool;
mod rate_limit;
mod retry;
mod spawn;
mod time;
