//! An interrupt handler and busy tasks fight over one pool and one bucket, so that the handler lands at every point
//! of their work. No slot or token may be lost or made, and no waiter stranded.

#![no_std]
#![no_main]

use core::cell::Cell;
use core::time::Duration;

use critical_section::Mutex;
use embassy_executor::Spawner;
use embassy_futures::{poll_once, yield_now};
use embassy_time::{Instant, Timer};
use paceline::{Clock, Permit, Pool, Priority, Rate, TokenBucket};
use paceline_embassy::EmbassyClock;

const SLOTS: usize = 3;
const BURST: u32 = 5;
const RUN_MS: u32 = 2_000;
const CLOCK: EmbassyClock = EmbassyClock::new();

static POOL: Pool = Pool::new(SLOTS);
static BUCKET: TokenBucket<EmbassyClock> = TokenBucket::new(Rate::per_second(1_000), BURST as u64, CLOCK);

/// A permit for the handler to release.
static HANDED_OVER: Mutex<Cell<Option<Permit<'static>>>> = Mutex::new(Cell::new(None));

static SLOTS_HELD: Counter = Counter::new();
static RELEASED_BY_HANDLER: Counter = Counter::new();
static TOKENS_OF_HANDLER: Counter = Counter::new();
static TOKENS_OF_TASKS: Counter = Counter::new();
static TASKS_RUNNING: Counter = Counter::new();

struct Counter(Mutex<Cell<u32>>);

impl Counter {
    const fn new() -> Self {
        Self(Mutex::new(Cell::new(0)))
    }

    /// Gives the new count.
    fn add(&self, step: i32) -> u32 {
        critical_section::with(|cs| {
            let count = self.0.borrow(cs);
            count.update(|count| count.wrapping_add_signed(step));
            count.get()
        })
    }

    fn get(&self) -> u32 {
        self.add(0)
    }
}

fn is_running() -> bool {
    Instant::now().as_millis() < RUN_MS.into()
}

fn hold(permit: &Permit<'_>) {
    assert!(SLOTS_HELD.add(permit.weight() as i32) as usize <= SLOTS, "more slots are held than there are");
}

fn release(permit: Permit<'_>) {
    SLOTS_HELD.add(-(permit.weight() as i32));
}

fn handler() {
    if let Some(permit) = critical_section::with(|cs| HANDED_OVER.borrow(cs).take()) {
        release(permit);
        RELEASED_BY_HANDLER.add(1);
    }
    if let Ok(permit) = POOL.try_acquire(1) {
        hold(&permit);
        release(permit);
    }
    if is_running() && BUCKET.try_acquire(1).is_ok() {
        TOKENS_OF_HANDLER.add(1);
    }
}

#[embassy_executor::task(pool_size = 3)]
async fn use_pool(weight: usize, priority: Priority) {
    TASKS_RUNNING.add(1);
    while is_running() {
        // A waiter that gives up at once.
        drop(poll_once(POOL.acquire(SLOTS)));
        let permit = POOL.acquire(weight).priority(priority).await.unwrap();
        hold(&permit);
        yield_now().await;
        if let Some(earlier) = critical_section::with(|cs| HANDED_OVER.borrow(cs).replace(Some(permit))) {
            release(earlier);
        }
    }
    TASKS_RUNNING.add(-1);
}

#[embassy_executor::task(pool_size = 2)]
async fn use_bucket(cost: u8, patience: Duration) {
    TASKS_RUNNING.add(1);
    while is_running() {
        if CLOCK.timeout(patience, BUCKET.acquire(cost.into())).await == Ok(Ok(())) {
            TOKENS_OF_TASKS.add(cost.into());
        }
        // The handler gets tokens only while nobody waits.
        Timer::after_millis(3).await;
    }
    TASKS_RUNNING.add(-1);
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    board::init();
    // A prime, so that it drifts across the tick and the tasks' loops.
    board::interrupt_every(307, handler);
    for (weight, priority) in [(1, Priority::High), (2, Priority::Normal), (3, Priority::Normal)] {
        spawner.spawn(use_pool(weight, priority).unwrap());
    }
    spawner.spawn(use_bucket(3, Duration::MAX).unwrap());
    spawner.spawn(use_bucket(2, Duration::from_millis(2)).unwrap());

    let grace = 20;
    Timer::after_millis((RUN_MS + grace).into()).await;

    let (released, of_handler) = (RELEASED_BY_HANDLER.get(), TOKENS_OF_HANDLER.get());
    let tokens = of_handler + TOKENS_OF_TASKS.get();
    board::println!("the handler released {} permits, and took {} of {} tokens", released, of_handler, tokens);
    assert_eq!(TASKS_RUNNING.get(), 0, "a waiter is stranded");
    assert!(POOL.try_acquire(SLOTS).is_ok(), "a slot is lost");
    assert!((RUN_MS..=RUN_MS + grace + BURST).contains(&tokens), "the tokens granted do not match the rate");
    assert!(released >= 1_000 && of_handler >= 50, "the handler took too small a part for this to show anything");
    board::exit(true);
}
