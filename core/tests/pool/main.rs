//! The pool, polled by hand and on the simulator.

mod behaviour;
#[path = "../common/probe.rs"]
mod probe;
mod wakers;

use probe::Probe;
