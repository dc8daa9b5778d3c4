//! A sensor node with no heap, on Embassy's stock executor and default timer queue.
//!
//! An interrupt handler receives requests. One task reads the sensors three at a time and sends the readings in order,
//! over a radio that may be on for a tenth of the time. Another writes a log, on the same bus as the sensors.

#![no_std]
#![no_main]

mod audit;
mod interrupt;
mod sensor;

use core::time::Duration;

use embassy_executor::Spawner;
use embassy_time::{Instant, Timer};
use futures_util::{StreamExt, stream};
use paceline::prelude::*;
use paceline::{Inline, Pool, Priority, Rate, Retry, TokenBucket};
use paceline_embassy::EmbassyClock;

use crate::audit::Event;
use crate::sensor::BadChecksum;

const CLOCK: EmbassyClock = EmbassyClock::new();
const REQUEST_COUNT: u8 = 9;
const FRAME_AIRTIME_MS: u64 = 2;
const LOG_PAGES_AT_MS: [u64; 2] = [15, 70];

/// The bus carries one transfer at a time.
static BUS: Pool = Pool::new(1);

/// A token is a millisecond on the air.
static UPLINK: TokenBucket<EmbassyClock> = TokenBucket::new(Rate::new(1, Duration::from_millis(10)), 4, CLOCK);

/// Without jitter, so that the schedule is known. A fleet would keep it, and seed it with the serial number.
static RETRY: Retry<EmbassyClock> =
    Retry::with_seed(CLOCK, 0).exponential(Duration::from_millis(4), 2).retries(2).no_jitter();

async fn read(request: u8) -> (u8, Option<u16>) {
    audit::record(Event::Started(request));
    let reading = RETRY.run(|| read_once(request)).await.ok();
    audit::record(Event::Read(request));
    (request, reading)
}

async fn read_once(request: u8) -> Result<u16, BadChecksum> {
    // A sensor converts by itself, and needs the bus only to hand over the result.
    sensor::convert(request).await;
    BUS.run(sensor::fetch(request)).priority(Priority::High).await.expect("the bus is never closed")
}

async fn send((request, reading): (u8, Option<u16>)) {
    UPLINK.acquire(FRAME_AIRTIME_MS).await.expect("a frame fits the burst");
    audit::record(Event::Sent(request, reading));
}

#[embassy_executor::task]
async fn logger() {
    for due in LOG_PAGES_AT_MS {
        Timer::at(Instant::from_millis(due)).await;
        let bus = BUS.acquire(1).priority(Priority::Low).await.expect("the bus is never closed");
        interrupt::write_page_by_dma(bus);
    }
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    board::init();
    board::interrupt_every(1_000, interrupt::handler);
    spawner.spawn(logger().unwrap());

    let requests = stream::poll_fn(|cx| interrupt::REQUESTS.poll_receive(cx).map(Some)).take(REQUEST_COUNT.into());
    let node = requests.parallel_map_ordered(Inline::<3, 5>::new(), read).for_each(send);

    let ((), polls) = board::count_polls(node).await;
    audit::check(polls);
    board::exit(true);
}
