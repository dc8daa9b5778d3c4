//! Jobs that run on other threads, and end with the future that awaits them.

use std::future::pending;
use std::sync::Once;
use std::thread;

use smol::Executor;

/// Runs `job` as a task of its own, so that the jobs of a map use every core.
///
/// The task starts when this future is first polled, so a map, pool or limiter around it decides when it runs.
/// Dropping the future cancels the task, which stops at its next `await`.
///
/// `smol::spawn` has a single thread unless the environment says otherwise, so this uses an executor of its own, with
/// one thread a core, started on first use. To use your executor, return `executor.spawn(job)` from the map's closure:
/// smol's tasks are cancelled and pass on panics in the same way.
///
/// ```
/// use paceline::prelude::*;
/// use paceline_smol::spawn;
/// use smol::stream::StreamExt;
///
/// let squares = (1..=4).parallel_map_ordered(2, |n| spawn(async move { n * n }));
/// assert_eq!(smol::block_on(squares.collect::<Vec<_>>()), [1, 4, 9, 16]);
/// ```
///
/// # Panics
///
/// With the job's own payload if the job panics.
pub async fn spawn<Job>(job: Job) -> Job::Output
where
    Job: Future + Send + 'static,
    Job::Output: Send + 'static,
{
    executor().spawn(job).await
}

/// Runs `job` on smol's blocking pool: for work that computes or blocks for long.
///
/// The job is queued when this future is first polled. Dropping the future cancels a job that has not begun.
/// **One that has begun runs to its end**, and its result is dropped.
///
/// ```
/// use paceline::prelude::*;
/// use paceline_smol::spawn_blocking;
/// use smol::stream::StreamExt;
///
/// let cores = std::thread::available_parallelism().map_or(1, usize::from);
/// let sums = [10, 100].into_iter().parallel_map_ordered(cores, |n| spawn_blocking(move || (1..=n).sum::<u64>()));
/// assert_eq!(smol::block_on(sums.collect::<Vec<_>>()), [55, 5050]);
/// ```
///
/// # Panics
///
/// With the job's own payload if the job panics.
pub async fn spawn_blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
    smol::unblock(job).await
}

fn executor() -> &'static Executor<'static> {
    static EXECUTOR: Executor<'_> = Executor::new();
    static THREADS: Once = Once::new();

    THREADS.call_once(|| {
        for core in 0..thread::available_parallelism().map_or(1, usize::from) {
            thread::Builder::new()
                .name(format!("paceline-{core}"))
                .spawn(|| smol::block_on(EXECUTOR.run(pending::<()>())))
                .expect("the system refused a thread for spawned jobs");
        }
    });
    &EXECUTOR
}
