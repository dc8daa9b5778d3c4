//! Runs a conformance case on each clock, under that clock's own executor.

use std::cell::Cell;
use std::rc::Rc;

use embassy_executor::raw::TaskStorage;
use paceline::sim::{Sim, SimClock};
use paceline_embassy::EmbassyClock;
use paceline_smol::SmolClock;
use paceline_tokio::TokioClock;

use crate::Rig;

/// On the simulator.
pub fn sim(case: impl AsyncFnOnce(Rig<SimClock>)) {
    let sim = Sim::new();
    sim.run(case(Rig::new(sim.clock(), true))).unwrap();
}

/// On tokio's paused time.
pub fn tokio_paused(case: impl AsyncFnOnce(Rig<TokioClock>)) {
    on_tokio(true, case);
}

/// On tokio, in real time.
pub fn tokio(case: impl AsyncFnOnce(Rig<TokioClock>)) {
    on_tokio(false, case);
}

fn on_tokio(paused: bool, case: impl AsyncFnOnce(Rig<TokioClock>)) {
    let clock = TokioClock::new();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(paused).build().unwrap();
    runtime.block_on(async { case(Rig::new(clock, paused)).await });
}

/// On smol, in real time.
pub fn smol(case: impl AsyncFnOnce(Rig<SmolClock>)) {
    smol::block_on(case(Rig::new(SmolClock::new(), false)));
}

/// On Embassy's executor, in real time. Its default timer queue panics on any waker but a task's own.
pub fn embassy(case: impl AsyncFnOnce(Rig<EmbassyClock>) + 'static) {
    let ended = Rc::new(Cell::new(false));
    let task = {
        let ended = ended.clone();
        async move {
            let mut rig = Rig::new(EmbassyClock::new(), false);
            rig.task_wakers_only = true;
            case(rig).await;
            ended.set(true);
        }
    };
    // Embassy's tasks and executors live for ever, since a timer may wake them at any later time.
    let token = Box::leak(Box::new(TaskStorage::new())).spawn(|| task).unwrap();
    Box::leak(Box::new(embassy_executor::Executor::new())).run_until(|spawner| spawner.spawn(token), || ended.get());
}

/// Makes tests of `async fn case(rig: Rig<impl Clock>)` functions, one for each clock.
///
/// Cases under `virtual_time` are too long for real time, or have an outcome that lateness would change.
#[macro_export]
macro_rules! conformance {
    (every_clock: [$($every:ident),* $(,)?] $(, virtual_time: [$($virtual:ident),* $(,)?])? $(,)?) => {
        $($crate::conformance!(@case $every on sim tokio_paused tokio smol embassy);)*
        $($($crate::conformance!(@case $virtual on sim tokio_paused);)*)?
    };
    (@case $case:ident on $($runner:ident)*) => {
        mod $case {
            $(
                #[test]
                fn $runner() {
                    $crate::runners::$runner(super::$case);
                }
            )*
        }
    };
}
