//! Jobs that run on other threads, and end with the future that awaits them.

use std::future::pending;
use std::panic::resume_unwind;

use tokio::task::{self, JoinError, JoinHandle};

/// Runs `job` as a task of its own, so that the jobs of a map use every worker thread.
///
/// The task starts when this future is first polled, so a map, pool or limiter around it decides when it runs.
/// Dropping the future aborts the task, which stops at its next `await`.
///
/// ```
/// use futures_util::StreamExt;
/// use paceline::prelude::*;
/// use paceline_tokio::spawn;
///
/// # #[tokio::main]
/// # async fn main() {
/// let squares = (1..=4).parallel_map_ordered(2, |n| spawn(async move { n * n }));
/// assert_eq!(squares.collect::<Vec<_>>().await, [1, 4, 9, 16]);
/// # }
/// ```
///
/// # Panics
///
/// With the job's own payload if the job panics, and when polled outside a runtime.
///
/// If the runtime shuts down first there is no result to return. A task that awaits this future then ends quietly,
/// as the runtime's other tasks do. Any other caller gets a panic that names the cause.
pub async fn spawn<Job>(job: Job) -> Job::Output
where
    Job: Future + Send + 'static,
    Job::Output: Send + 'static,
{
    AbortOnDrop(task::spawn(job)).join().await
}

/// Runs `job` on tokio's blocking pool: for work that computes or blocks for long.
///
/// The job is queued when this future is first polled. Dropping the future cancels a job that has not begun.
/// **One that has begun runs to its end**, and its result is dropped.
///
/// ```
/// use futures_util::StreamExt;
/// use paceline::prelude::*;
/// use paceline_tokio::spawn_blocking;
///
/// # #[tokio::main]
/// # async fn main() {
/// let cores = std::thread::available_parallelism().map_or(1, usize::from);
/// let sums = [10, 100].into_iter().parallel_map_ordered(cores, |n| spawn_blocking(move || (1..=n).sum::<u64>()));
/// assert_eq!(sums.collect::<Vec<_>>().await, [55, 5050]);
/// # }
/// ```
///
/// # Panics
///
/// As [`spawn`] does.
pub async fn spawn_blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
    AbortOnDrop(task::spawn_blocking(job)).join().await
}

struct AbortOnDrop<T>(JoinHandle<T>);

impl<T> AbortOnDrop<T> {
    async fn join(&mut self) -> T {
        match (&mut self.0).await {
            Ok(output) => output,
            Err(error) => {
                unwind(error);
                pending().await
            }
        }
    }
}

impl<T> Drop for AbortOnDrop<T> {
    fn drop(&mut self) {
        // Looking is a plain load, where aborting writes to the task's shared state.
        if !self.0.is_finished() {
            self.0.abort();
        }
    }
}

/// Passes a job's failure on to its caller. It returns only if the caller is to wait until the runtime drops it.
#[cold]
fn unwind(error: JoinError) {
    const SHUT_DOWN: &str = "the tokio runtime shut down before a spawned job finished; keep it alive until then";

    // Only this module holds the handle, so a job that did not panic was cancelled by its runtime. That can happen in
    // any orderly exit, a moment before the awaiting task is dropped too, and must neither print nor abort.
    match error.try_into_panic() {
        Ok(payload) => resume_unwind(payload),
        Err(_) if task::try_id().is_none() => panic!("{SHUT_DOWN}"),
        Err(_) if cfg!(panic = "unwind") => resume_unwind(Box::new(SHUT_DOWN.to_owned())),
        Err(_) => {}
    }
}
