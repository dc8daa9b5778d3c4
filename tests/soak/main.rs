//! Millions of jobs on multi-threaded tokio and smol, cancelled at random. Run it with `.ci/verify soak [JOBS]`.

mod load;
mod watch;

use std::sync::Arc;

use futures_util::future::join_all;
use load::{Load, Runtime};
use paceline_smol::SmolClock;
use paceline_tokio::TokioClock;

const DRIVERS: u64 = 8;

/// The threads of tokio's runtime. smol's executor has one a core, which is no more.
fn threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).max(4)
}

impl Runtime for TokioClock {
    fn spawn<T: Send + 'static>(job: impl Future<Output = T> + Send + 'static) -> impl Future<Output = T> + Send {
        paceline_tokio::spawn(job)
    }
}

impl Runtime for SmolClock {
    fn spawn<T: Send + 'static>(job: impl Future<Output = T> + Send + 'static) -> impl Future<Output = T> + Send {
        paceline_smol::spawn(job)
    }
}

async fn soak<R: Runtime>(name: &str, clock: R, jobs: usize) {
    let load = Arc::new(Load::new(clock, jobs));
    let watched = load.clone();
    let watcher = smol::unblock(move || watch::until_settled(&watched));
    let drivers = join_all((0..DRIVERS).map(|seed| R::spawn(load.clone().drive(seed))));
    let (_, report) = futures_util::future::join(drivers, watcher).await;
    println!("{name}: {}; {report}", load.audit());
}

fn main() {
    let jobs = std::env::args().nth(1).map_or(Ok(10_000_000), |jobs| jobs.parse());
    let Ok(jobs @ 500_000..=1_000_000_000) = jobs else {
        eprintln!("Give a number of jobs from 500000 to 1000000000");
        std::process::exit(2);
    };
    // A failure on any thread ends the run, even in a task that has been cancelled.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(1);
    }));

    let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(threads()).enable_time().build().unwrap();
    tokio.block_on(async { soak("tokio", TokioClock::new(), jobs).await });
    drop(tokio);
    smol::block_on(soak("smol", SmolClock::new(), jobs));
}
