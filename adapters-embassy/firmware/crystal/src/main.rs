//! Checks `EmbassyClock` where a tick is no whole number of nanoseconds, and the uptime is past what Embassy's own
//! conversions can hold.

#![no_std]
#![no_main]

use core::time::Duration;

use embassy_executor::Spawner;
use embassy_futures::poll_once;
use embassy_time::{TICK_HZ, Timer};
use paceline::{Clock, Instant, TimedOut};
use paceline_embassy::EmbassyClock;

const UPTIME: Duration = Duration::from_secs(20 * 365 * 86_400);

static CLOCK: EmbassyClock = EmbassyClock::new();

/// Sleeps for `span` from the start of a tick, and gives the ticks that it took.
async fn ticks_slept(span: Duration) -> u64 {
    Timer::after_ticks(1).await;
    let (first_tick, start) = (embassy_time::Instant::now(), CLOCK.now());
    CLOCK.sleep_until(start + span).await;
    let ticks = first_tick.elapsed().as_ticks();
    assert!(ticks * 1_000_000_000 >= span.as_nanos() as u64 * TICK_HZ, "a sleep of {span:?} ended early");
    assert!(CLOCK.now() >= start + span);
    ticks
}

#[embassy_executor::main]
async fn main(_spawner: Spawner) {
    board::init_with_uptime(UPTIME.as_secs() * TICK_HZ);
    assert_eq!((CLOCK.now() - Instant::ZERO).as_secs(), UPTIME.as_secs());
    assert_eq!(CLOCK.slack(), Duration::from_nanos(30_518));

    assert_eq!(ticks_slept(Duration::from_millis(1)).await, 33);
    assert_eq!(ticks_slept(Duration::from_micros(900)).await, 30);
    assert_eq!(ticks_slept(Duration::from_nanos(1)).await, 1);
    for micros in 1..100 {
        assert_eq!(ticks_slept(Duration::from_micros(micros)).await, (micros * TICK_HZ).div_ceil(1_000_000));
    }

    assert!(poll_once(CLOCK.sleep(Duration::ZERO)).is_ready(), "a sleep that is due is ready at once");
    let job = CLOCK.sleep(Duration::from_millis(10));
    assert_eq!(CLOCK.timeout(Duration::MAX, job).await, Ok(()));
    assert_eq!(CLOCK.timeout(Duration::from_millis(1), CLOCK.sleep(Duration::MAX)).await, Err(TimedOut));

    board::println!("at 32,768 Hz and 20 years of uptime, 1 ms is 33 ticks and no sleep ends early");
    board::exit(true);
}
