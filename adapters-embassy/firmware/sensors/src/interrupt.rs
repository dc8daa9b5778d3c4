//! What happens in the interrupt handler: requests arrive, alarms go out, and DMA transfers end.

use core::cell::Cell;

use critical_section::Mutex;
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::channel::Channel;
use embassy_time::Instant;
use paceline::Permit;

use crate::audit::{self, Event};
use crate::{REQUEST_COUNT, UPLINK};

const REQUEST_EVERY_MS: u64 = 2;
const ALARMS_AT_MS: [u64; 2] = [1, 100];
const ALARM_AIRTIME_MS: u64 = 1;
const PAGE_WRITE_MS: u64 = 5;

pub static REQUESTS: Channel<CriticalSectionRawMutex, u8, 8> = Channel::new();

/// The transfer under way, which keeps the bus after its task has moved on.
static DMA: Mutex<Cell<Option<Transfer>>> = Mutex::new(Cell::new(None));

struct Transfer {
    bus: Permit<'static>,
    ends_at_ms: u64,
}

pub fn write_page_by_dma(bus: Permit<'static>) {
    audit::record(Event::BusTaken);
    audit::record(Event::PageStarted);
    let ends_at_ms = Instant::now().as_millis() + PAGE_WRITE_MS;
    critical_section::with(|cs| DMA.borrow(cs).set(Some(Transfer { bus, ends_at_ms })));
}

/// Runs once a millisecond.
pub fn handler() {
    let now = Instant::now().as_millis();

    let arrived = now / REQUEST_EVERY_MS;
    if now.is_multiple_of(REQUEST_EVERY_MS) && (1..=REQUEST_COUNT.into()).contains(&arrived) {
        REQUESTS.try_send(arrived as u8 - 1).expect("the channel has room");
    }

    if ALARMS_AT_MS.contains(&now) {
        let sent = UPLINK.try_acquire(ALARM_AIRTIME_MS).is_ok();
        audit::record(if sent { Event::AlarmSent } else { Event::AlarmRefused });
    }

    // The permit leaves the critical section before it is dropped, so the next holder is woken with interrupts on.
    match critical_section::with(|cs| DMA.borrow(cs).take()) {
        Some(Transfer { bus, ends_at_ms }) if ends_at_ms <= now => {
            audit::record(Event::BusFreed);
            drop(bus);
        }
        unfinished => critical_section::with(|cs| DMA.borrow(cs).set(unfinished)),
    }
}
