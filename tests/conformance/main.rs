//! One suite, written over `Clock` and run on every clock.

mod map;
mod pool;
mod spawn;
mod time;
