//! Callers' code that panics, calls back in, forgets its futures or keeps its wakers. The sanitizers run these too.

mod fuse;
mod map;
mod outliving;
mod task;
mod waiting;
