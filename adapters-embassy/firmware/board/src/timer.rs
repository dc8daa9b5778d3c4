//! A hardware timer that stands in for any peripheral with an interrupt. It is not in step with SysTick.

use core::cell::Cell;

use cortex_m::interrupt::InterruptNumber;
use cortex_m::peripheral::NVIC;
use critical_section::Mutex;

use crate::IS_M3;

/// The first timer has the same interrupt number on both boards.
#[derive(Clone, Copy)]
struct Timer0;

// SAFETY: the number is constant, and is the timer's.
unsafe impl InterruptNumber for Timer0 {
    fn number(self) -> u16 {
        8
    }
}

/// Registers of the mps2-an385's timer, which counts down at 25 MHz.
mod cmsdk {
    pub const CONTROL: usize = 0x4000_0000;
    pub const RELOAD: usize = 0x4000_0008;
    pub const CLEAR_INTERRUPT: usize = 0x4000_000c;
    pub const RUN_AND_INTERRUPT: u32 = 0b1001;
}

/// Registers of the micro:bit's timer, which counts up.
mod nrf {
    pub const START: usize = 0x4000_8000;
    pub const MATCHED: usize = 0x4000_8140;
    pub const SHORTCUTS: usize = 0x4000_8200;
    pub const ENABLE_INTERRUPTS: usize = 0x4000_8304;
    pub const PRESCALER: usize = 0x4000_8510;
    pub const MATCH_AT: usize = 0x4000_8540;
    pub const AT_1_MHZ: u32 = 4;
    pub const RESTART_ON_MATCH: u32 = 1;
    pub const ON_MATCH: u32 = 1 << 16;
}

static HANDLER: Mutex<Cell<fn()>> = Mutex::new(Cell::new(|| ()));

fn write(register: usize, value: u32) {
    // SAFETY: every caller names a register of this board's timer, which nothing else uses.
    unsafe { (register as *mut u32).write_volatile(value) }
}

/// Calls `handler` from an interrupt every `micros` microseconds, counted from now.
pub fn interrupt_every(micros: u16, handler: fn()) {
    critical_section::with(|cs| HANDLER.borrow(cs).set(handler));
    if IS_M3 {
        write(cmsdk::RELOAD, u32::from(micros) * 25 - 1);
        write(cmsdk::CONTROL, cmsdk::RUN_AND_INTERRUPT);
    } else {
        write(nrf::PRESCALER, nrf::AT_1_MHZ);
        write(nrf::MATCH_AT, micros.into());
        write(nrf::SHORTCUTS, nrf::RESTART_ON_MATCH);
        write(nrf::ENABLE_INTERRUPTS, nrf::ON_MATCH);
        write(nrf::START, 1);
    }
    // SAFETY: critical sections here mask every interrupt at once, so none rests on this one being masked.
    unsafe { NVIC::unmask(Timer0) };
}

/// With no device crate every interrupt comes here, and only the timer's is unmasked.
#[cortex_m_rt::exception]
unsafe fn DefaultHandler(number: i16) {
    assert!(number == Timer0.number() as i16, "an unexpected exception");
    if IS_M3 {
        write(cmsdk::CLEAR_INTERRUPT, 1);
    } else {
        write(nrf::MATCHED, 0);
    }
    critical_section::with(|cs| HANDLER.borrow(cs).get())();
}
