//! Three emulated sensors, asked in turn. Some of their replies are corrupt.

use embassy_time::Timer;

use crate::audit::{self, Event};

const CONVERSION_MS: [u64; 3] = [30, 4, 12];
const TRANSFER_MS: u64 = 3;

#[derive(Debug)]
pub struct BadChecksum;

pub async fn convert(request: u8) {
    Timer::after_millis(CONVERSION_MS[usize::from(request) % 3]).await;
}

/// Fetches the result. The caller holds the bus.
pub async fn fetch(request: u8) -> Result<u16, BadChecksum> {
    audit::record(Event::BusTaken);
    Timer::after_millis(TRANSFER_MS).await;
    audit::record(Event::BusFreed);

    let failures = audit::count(Event::Failed(request));
    if matches!((request, failures), (1, 0) | (5, 0 | 1) | (7, _)) {
        audit::record(Event::Failed(request));
        return Err(BadChecksum);
    }
    Ok(1_000 + u16::from(request))
}
