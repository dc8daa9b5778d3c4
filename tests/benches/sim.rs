//! The simulator beside tokio's paused clock.

use std::time::Duration;

use paceline::Clock;
use paceline::sim::Sim;
use paceline_tests::bench::{Table, time};

const TIMERS: u64 = 50_000;

/// One task's share of the timers, of lengths up to `spread` milliseconds.
async fn naps<S: Future>(task: u64, tasks: u64, spread: u64, sleep: impl Fn(Duration) -> S) {
    let mut rng = fastrand::Rng::with_seed(task);
    for _ in 0..TIMERS / tasks {
        sleep(Duration::from_millis(rng.u64(1..=spread))).await;
    }
}

fn main() {
    let mut table = Table::new("Simulated time, a timer");
    let few = [(1, 1_000), (100, 1), (100, 1_000), (1_000, 50)];
    let many = [(10_000, 1), (10_000, 50), (10_000, 1_000), (10_000, 1_000_000), (50_000, 1_000)];
    for (tasks, spread) in few.into_iter().chain(many) {
        let ours = &mut || {
            time(TIMERS, || {
                let sim = Sim::new();
                let spawn = |task| {
                    let clock = sim.clock();
                    sim.spawn(naps(task, tasks, spread, move |span| clock.sleep(span)))
                };
                let handles: Vec<_> = (0..tasks).map(spawn).collect();
                sim.run(async {
                    for handle in handles {
                        handle.await;
                    }
                })
                .unwrap();
            })
        };
        let tokio = &mut || {
            time(TIMERS, || {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
                runtime.unwrap().block_on(async {
                    let spawn = |task| tokio::spawn(naps(task, tasks, spread, tokio::time::sleep));
                    for handle in (0..tasks).map(spawn).collect::<Vec<_>>() {
                        handle.await.unwrap();
                    }
                });
            })
        };
        table.row(&format!("{tasks} tasks, sleeps up to {spread} ms"), &mut [("paceline", ours), ("tokio", tokio)]);
    }
}
