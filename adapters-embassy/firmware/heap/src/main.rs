//! Maps on the heap, with a plain number for a limit, on Embassy's default timer queue.
//!
//! A map that gave each job a waker of its own would panic in the first case, and spin in the next two.

#![no_std]
#![no_main]

extern crate alloc;

use alloc::vec::Vec;

use board::count_polls;
use embassy_executor::Spawner;
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::channel::Channel;
use embassy_sync::mutex::Mutex;
use embassy_time::{Instant, Timer};
use futures_util::StreamExt;
use paceline::prelude::*;

static REPLIES: Channel<CriticalSectionRawMutex, u32, 1> = Channel::new();

/// Runs a case, and checks how long it takes, how often it is polled, and that it gives its memory back.
async fn case<T>(name: &str, millis: u64, most_polls: u32, work: impl Future<Output = T>, check: impl FnOnce(T)) {
    Timer::after_ticks(1).await;
    let start = Instant::now();
    let (output, polls) = count_polls(work).await;
    let took = start.elapsed().as_millis();
    board::println!("{}: {} ms, {} polls", name, took, polls);
    check(output);
    assert_eq!(took, millis);
    assert!(polls <= most_polls, "the task was polled while every job was waiting");
    assert_eq!(board::heap::used(), 0);
}

async fn after(millis: u64, value: u32) -> u32 {
    Timer::after_millis(millis).await;
    value
}

#[embassy_executor::task]
async fn reply_every_25_ms() {
    for reply in 0..4 {
        Timer::after_millis(25).await;
        REPLIES.send(reply).await;
    }
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    board::init();

    let timers = (0..100).parallel_map(8, |id| after(10, id)).fold(0, async |sum, id| sum + id);
    case("100 timers, 8 at once", 130, 15, timers, |sum| assert_eq!(sum, 4_950)).await;

    let receivers = async {
        spawner.spawn(reply_every_25_ms().unwrap());
        (0..4).parallel_map(8, |_| REPLIES.receive()).collect::<Vec<_>>().await
    };
    case("4 jobs on one channel", 100, 5, receivers, |replies| assert_eq!(replies, [0, 1, 2, 3])).await;

    let mutex = Mutex::<CriticalSectionRawMutex, u32>::new(0);
    let turns = (0..8).parallel_map(8, async |_| {
        let mut count = mutex.lock().await;
        *count = after(10, *count + 1).await;
    });
    case("8 jobs on one mutex", 80, 17, turns.count(), |count| assert_eq!(count, 8)).await;
    assert_eq!(mutex.into_inner(), 8);

    let first_is_slow = (0..6).parallel_map_ordered(2, |id| after(if id == 0 { 100 } else { 10 }, id));
    case("in order", 100, 7, first_is_slow.collect::<Vec<_>>(), |ids| assert_eq!(ids, [0, 1, 2, 3, 4, 5])).await;

    board::exit(true);
}
