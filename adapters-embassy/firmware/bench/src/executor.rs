//! Embassy's executor, idling in WFI.
//!
//! The stock one idles in WFE, on which QEMU spins, so its idle time would be counted as instructions.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use embassy_executor::{Spawner, raw};

static WOKEN: AtomicBool = AtomicBool::new(false);

#[unsafe(export_name = "__pender")]
fn pend(_context: *mut ()) {
    WOKEN.store(true, Relaxed);
}

pub fn run(spawn: impl FnOnce(Spawner)) -> ! {
    let executor = &*cortex_m::singleton!(: raw::Executor = raw::Executor::new(core::ptr::null_mut())).unwrap();
    spawn(executor.spawner());
    loop {
        WOKEN.store(false, Relaxed);
        // SAFETY: only this loop polls the executor, and `pend` does not.
        unsafe { executor.poll() };
        // A wake just before the WFI waits for the next tick, and none can come then: only the tick wakes tasks.
        while !WOKEN.load(Relaxed) {
            cortex_m::asm::wfi();
        }
    }
}
