//! An API on loopback that allows 100 calls in any second, and fails about one in ten.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{fmt, io};

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{Router, get};

use crate::server::{self, Turnstile};

pub struct StandIn {
    answer: fn(u32) -> String,
    turnstile: Turnstile,
    answered: AtomicUsize,
    failed: AtomicUsize,
}

impl StandIn {
    pub const fn new(answer: fn(u32) -> String) -> Self {
        Self { answer, turnstile: Turnstile::new(100), answered: AtomicUsize::new(0), failed: AtomicUsize::new(0) }
    }

    /// Starts serving, and returns the base URL.
    pub async fn start(&'static self) -> io::Result<String> {
        server::start(Router::new().route("/{id}", get(move |Path(id)| self.reply(id)))).await
    }

    async fn reply(&self, id: u32) -> Result<String, StatusCode> {
        if !self.turnstile.admits() {
            return Err(StatusCode::TOO_MANY_REQUESTS);
        }
        tokio::time::sleep(Duration::from_millis(fastrand::u64(5..40))).await;
        if fastrand::u8(..10) == 0 {
            self.failed.fetch_add(1, Relaxed);
            return Err(StatusCode::SERVICE_UNAVAILABLE);
        }
        self.answered.fetch_add(1, Relaxed);
        Ok((self.answer)(id))
    }
}

impl fmt::Display for StandIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (answered, failed) = (self.answered.load(Relaxed), self.failed.load(Relaxed));
        write!(f, "{answered} answered, {failed} failed with 503, {} refused with 429", self.turnstile.refused())
    }
}
