//! The limiters as a user meets them, against real servers: `cargo test -p paceline-redis -- --include-ignored`.
//!
//! These run in real time, so they assert order, counts and lower bounds. Rates are slow where a count must be exact.

mod cluster;
mod faults;
mod keys;
#[path = "../server/mod.rs"]
mod server;
mod sharing;
mod waiting;

use std::time::Duration;

use paceline::Rate;
use paceline_redis::{AcquireError, Server, ServerErrorKind, SharedLimiter, TryAcquireError};
use paceline_tokio::TokioClock;
use server::Node;

/// Gives nothing back within a test.
const HOURLY: Rate = Rate::new(1, Duration::from_secs(3600));

/// A timeout that a loaded machine does not reach.
const PATIENT: Duration = Duration::from_secs(30);

fn open(url: &str) -> Server {
    Server::open(url, TokioClock::new()).unwrap().timeout(PATIENT)
}

/// A bucket on a connection of its own, as in another process.
fn instance(node: &Node, rate: Rate, burst: u64) -> SharedLimiter {
    SharedLimiter::bucket(rate, burst, &open(&node.url()), "test")
}

/// Takes single tokens until there are none, and counts them.
async fn drain(limiter: &SharedLimiter) -> u64 {
    let mut taken = 0;
    loop {
        match limiter.try_acquire(1).await {
            Ok(()) => taken += 1,
            Err(TryAcquireError::NotYet(_)) => return taken,
            Err(error) => panic!("{error}"),
        }
    }
}

#[track_caller]
fn fault(outcome: Result<(), AcquireError>) -> ServerErrorKind {
    match outcome {
        Err(AcquireError::Server(error)) => error.kind(),
        other => panic!("expected a server error, got {other:?}"),
    }
}

/// Waits for something that is sure to happen, while the runtime's other tasks run.
async fn until(what: &str, mut happened: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !happened().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(2 * PATIENT, wait).await.unwrap_or_else(|_| panic!("gave up waiting until {what}"));
}

#[test]
fn everything_can_cross_threads() {
    fn shared<T: Send + Sync + Unpin>() {}
    fn sent(_: impl Send) {}
    shared::<(Server, SharedLimiter, AcquireError, TryAcquireError, paceline_redis::ConfigError)>();
    let limiter = SharedLimiter::window(HOURLY, &open("redis://127.0.0.1"), "test");
    sent((limiter.acquire(1), limiter.try_acquire(1)));
}
