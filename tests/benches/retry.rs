//! Retry beside backon, and `Clock::timeout` beside tokio's.

use std::future::ready;
use std::hint::black_box;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use paceline::{Clock, Retry};
use paceline_tests::bench::{Sample, Table, time};
use paceline_tests::ms;
use paceline_tokio::TokioClock;
use smol::future::yield_now;
use tokio::runtime::{Builder, Runtime};

const CLOCK: TokioClock = TokioClock::new();

/// Times `calls` awaits of `call`, one after another.
fn repeat<F: Future>(runtime: &Runtime, calls: u64, mut call: impl FnMut() -> F) -> Sample {
    let work = async {
        for _ in 0..calls {
            black_box(call().await);
        }
    };
    time(calls, || runtime.block_on(work))
}

/// An operation that fails `failures` times and then succeeds.
fn flaky(mut failures: u32) -> impl FnMut() -> std::future::Ready<Result<(), u32>> {
    move || {
        let left = black_box(failures);
        failures = left.saturating_sub(1);
        ready(if left == 0 { Ok(()) } else { Err(left) })
    }
}

fn retries() {
    let runtime = &Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let mut table = Table::new("Retry: one operation, with jitter, on tokio's paused timers");
    let ours = Retry::new(CLOCK).exponential(ms(10), 2).retries(3);
    let theirs = ExponentialBuilder::new().with_min_delay(ms(10)).with_max_times(3).with_jitter();
    for (label, failures, calls) in [("succeeds at once", 0, 100_000), ("fails 3 times", 3, 1_000)] {
        table.row(
            label,
            &mut [
                ("paceline", &mut || repeat(runtime, calls, || black_box(&ours).run(flaky(failures)))),
                ("backon", &mut || repeat(runtime, calls, || flaky(failures).retry(*black_box(&theirs)))),
            ],
        );
    }
}

fn timeouts() {
    let runtime = &Builder::new_current_thread().enable_time().build().unwrap();
    let mut table = Table::new("Timeout: one job that makes it, on tokio");
    let limit = Duration::from_secs(10);
    let job = async |waits| {
        if black_box(waits) {
            yield_now().await;
        }
    };
    for (label, waits) in [("ready at once", false), ("waits once", true)] {
        table.row(
            label,
            &mut [
                ("paceline", &mut || repeat(runtime, 10_000, || CLOCK.timeout(black_box(limit), job(waits)))),
                ("tokio", &mut || repeat(runtime, 10_000, || tokio::time::timeout(black_box(limit), job(waits)))),
            ],
        );
    }
}

fn main() {
    retries();
    timeouts();
}
