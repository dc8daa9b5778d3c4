//! A record of what happened and when, and the schedule that it must match.

use core::cell::RefCell;

use critical_section::Mutex;
use embassy_time::Instant;
use heapless::Vec;

use crate::{BUS, REQUEST_COUNT};

/// For each request, the millisecond at which its job starts, its reading is in, and its frame is sent.
const SCHEDULE: [[u64; 3]; REQUEST_COUNT as usize] = [
    [2, 36, 36],   // The slow sensor holds up every frame.
    [4, 26, 36],   // Fails once. The burst is two frames, and then there is one every 20 ms.
    [6, 23, 56],   // Waits for the bus until the interrupt handler releases it at 20 ms.
    [23, 56, 76],  // Asked for at 8 ms, when all three slots were taken.
    [26, 33, 96],  // With this one the window of 5 is full,
    [36, 95, 116], // so this one waits for a frame to leave. It fails twice.
    [36, 69, 136],
    [56, 90, 156], // Fails three times, and is sent with no reading.
    [69, 84, 176],
];

/// The second page is due at 70 ms, and lets a sensor that asks after it go first.
const PAGES_STARTED: [u64; 2] = [15, 75];

/// 9 requests, 14 attempts of 3 waits each, 5 backoffs and 7 frames that wait. The run is 176 ticks long.
const MOST_POLLS: u32 = 1 + 9 + 14 * 3 + 5 + 7;

#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    Started(u8),
    Failed(u8),
    Read(u8),
    Sent(u8, Option<u16>),
    BusTaken,
    BusFreed,
    PageStarted,
    AlarmSent,
    AlarmRefused,
}

type Record = Vec<(u64, Event), 80>;

static RECORD: Mutex<RefCell<Record>> = Mutex::new(RefCell::new(Vec::new()));

pub fn record(event: Event) {
    let pushed = critical_section::with(|cs| RECORD.borrow_ref_mut(cs).push((Instant::now().as_millis(), event)));
    assert!(pushed.is_ok(), "more happened than the schedule has");
}

/// How many times `event` has happened.
pub fn count(event: Event) -> usize {
    critical_section::with(|cs| times(&RECORD.borrow_ref(cs), event).len())
}

fn times(record: &Record, wanted: Event) -> Vec<u64, 4> {
    record.iter().filter(|(_, event)| *event == wanted).map(|&(time, _)| time).collect()
}

/// The highest that a count reaches, when each event changes it by `step`.
fn peak(record: &Record, step: impl Fn(Event) -> i32) -> i32 {
    let levels = record.iter().scan(0, |level, &(_, event)| {
        *level += step(event);
        Some(*level)
    });
    levels.max().unwrap_or(0)
}

/// Prints the run, and panics if any of it is wrong.
pub fn check(polls: u32) {
    let record = critical_section::with(|cs| RECORD.borrow(cs).take());

    board::println!("request  started  read  sent  failures  reading");
    let mut frames = record.iter().filter(|(_, event)| matches!(event, Event::Sent(..)));
    for (request, right) in (0..).zip(SCHEDULE) {
        let Some(&(sent, Event::Sent(id, reading))) = frames.next() else { panic!("a frame is missing") };
        let (started, read) = (times(&record, Event::Started(id))[0], times(&record, Event::Read(id))[0]);
        let failures = times(&record, Event::Failed(id)).len();
        board::println!("{:7}  {:7}  {:4}  {:4}  {:8}  {:?}", id, started, read, sent, failures, reading);
        assert_eq!(id, request, "the order of frames");
        assert_eq!([started, read, sent], right, "the times of request {id}");
        assert_eq!(reading, (id != 7).then_some(1_000 + u16::from(id)));
    }

    let reads =
        peak(&record, |event| matches!(event, Event::Started(_)) as i32 - matches!(event, Event::Read(_)) as i32);
    let transfers = peak(&record, |event| (event == Event::BusTaken) as i32 - (event == Event::BusFreed) as i32);
    board::println!("at most {} reads and {} transfer at once; {} polls", reads, transfers, polls);
    assert_eq!((reads, transfers), (3, 1), "the most reads and transfers at once");
    assert_eq!(times(&record, Event::PageStarted), PAGES_STARTED, "the times of the log's pages");
    assert_eq!(times(&record, Event::AlarmSent), [1], "an alarm goes out while the radio is free");
    assert_eq!(times(&record, Event::AlarmRefused), [100], "an alarm does not barge in front of a waiting frame");
    assert_eq!((BUS.running(), BUS.waiting()), (0, 0), "the bus is idle at the end");
    assert!(polls <= MOST_POLLS, "the task was polled while every job was waiting");
}
