//! What a HAL would give, for the two boards that QEMU emulates: mps2-an385 (Cortex-M3) and microbit (Cortex-M0).

#![no_std]

#[cfg(feature = "heap")]
pub mod heap;
mod polls;
mod systick;
#[cfg(feature = "timer")]
mod timer;

use cortex_m_semihosting::debug;
pub use cortex_m_semihosting::hprintln as println;
pub use polls::count_polls;
#[cfg(feature = "timer")]
pub use timer::interrupt_every;

/// Of the two boards, only the Cortex-M3 has compare-and-swap.
const IS_M3: bool = cfg!(target_has_atomic = "32");

/// Starts time at zero, and the heap if there is one. Call it once, first.
pub fn init() {
    init_with_uptime(0);
}

/// The same as [`init`], as if the board had already been running for `ticks`.
pub fn init_with_uptime(ticks: u64) {
    #[cfg(feature = "heap")]
    heap::init();
    systick::start(ticks);
}

/// Ends the emulator, with a status of zero if `passed`.
pub fn exit(passed: bool) -> ! {
    #[cfg(feature = "heap-peak")]
    println!("{}", heap::peak());
    loop {
        debug::exit(if passed { debug::EXIT_SUCCESS } else { debug::EXIT_FAILURE });
    }
}

#[panic_handler]
fn panic(_info: &core::panic::PanicInfo) -> ! {
    #[cfg(feature = "messages")]
    cortex_m_semihosting::heprintln!("{}", _info);
    exit(false)
}

#[cortex_m_rt::exception(trampoline = false)]
unsafe fn HardFault() -> ! {
    #[cfg(feature = "messages")]
    cortex_m_semihosting::heprintln!("hard fault");
    exit(false)
}
