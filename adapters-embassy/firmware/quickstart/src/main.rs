#![no_std]
#![no_main]

use embassy_executor::Spawner;
use embassy_time::{Instant, Timer};
use paceline::prelude::*;
use paceline::{Inline, Rate, TokenBucket};
use paceline_embassy::EmbassyClock;

/// 50 frames a second, and no more than 2 back to back.
static RADIO: TokenBucket<EmbassyClock> = TokenBucket::new(Rate::per_second(50), 2, EmbassyClock::new());

async fn read(sensor: u8) -> u8 {
    Timer::after_millis(30).await;
    sensor
}

#[embassy_executor::main]
async fn main(_spawner: Spawner) {
    board::init();
    (0..6)
        .parallel_map_ordered(Inline::<3>::new(), read)
        .rate_limit(&RADIO)
        .for_each(async |sensor| board::println!("sensor {} sent at {} ms", sensor, Instant::now().as_millis()))
        .await;
    board::exit(true);
}
