//! An Embassy time driver that counts SysTick interrupts, at the tick rate that the image chooses.

use core::cell::{Cell, RefCell};
use core::task::Waker;

use cortex_m::peripheral::syst::SystClkSource;
use critical_section::Mutex;
use embassy_time_driver::{Driver, TICK_HZ};
use embassy_time_queue_utils::Queue;

const CORE_HZ: u64 = if crate::IS_M3 { 25_000_000 } else { 16_000_000 };

struct SysTickDriver {
    now: Mutex<Cell<u64>>,
    /// No timer in the queue is due before this tick, so earlier ticks need not look.
    alarm: Mutex<Cell<u64>>,
    queue: Mutex<RefCell<Queue>>,
}

embassy_time_driver::time_driver_impl!(static DRIVER: SysTickDriver = SysTickDriver {
    now: Mutex::new(Cell::new(0)),
    alarm: Mutex::new(Cell::new(0)),
    queue: Mutex::new(RefCell::new(Queue::new())),
});

impl Driver for SysTickDriver {
    fn now(&self) -> u64 {
        critical_section::with(|cs| self.now.borrow(cs).get())
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        critical_section::with(|cs| {
            if at <= self.now.borrow(cs).get() {
                waker.wake_by_ref();
            } else if self.queue.borrow_ref_mut(cs).schedule_wake(at, waker) {
                self.alarm.borrow(cs).update(|alarm| alarm.min(at));
            }
        });
    }
}

pub(crate) fn start(uptime: u64) {
    critical_section::with(|cs| DRIVER.now.borrow(cs).set(uptime));
    let mut systick = cortex_m::Peripherals::take().expect("the board is started once").SYST;
    systick.set_clock_source(SystClkSource::Core);
    systick.set_reload((CORE_HZ / TICK_HZ - 1) as u32);
    systick.clear_current();
    systick.enable_interrupt();
    systick.enable_counter();
}

#[cortex_m_rt::exception]
fn SysTick() {
    critical_section::with(|cs| {
        let now = DRIVER.now.borrow(cs).get() + 1;
        DRIVER.now.borrow(cs).set(now);
        if DRIVER.alarm.borrow(cs).get() <= now {
            DRIVER.alarm.borrow(cs).set(DRIVER.queue.borrow_ref_mut(cs).next_expiration(now));
        }
    });
}
