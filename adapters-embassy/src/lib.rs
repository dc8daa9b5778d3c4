//! [paceline] on Embassy.
//!
//! This crate chooses no time driver, timer queue, tick rate or critical section: those stay with the firmware and
//! its HAL. It works with Embassy's default timer queue, and needs no heap.

#![no_std]
#![forbid(unsafe_code)]

mod clock;
mod ticks;

pub use clock::{EmbassyClock, EmbassySleep};
