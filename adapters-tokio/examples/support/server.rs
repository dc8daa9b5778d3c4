//! Parts for the loopback servers that stand in for real ones. None of it uses paceline, so it is a fair witness.

#![allow(dead_code, reason = "each example uses some of it")]

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axum::Router;
use tokio::net::TcpListener;

/// Serves `routes` on a free loopback port until the runtime ends, and returns the base URL.
pub async fn start(routes: Router) -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

/// Counts how many requests are being served at once.
pub struct Gauge {
    now: AtomicUsize,
    peak: AtomicUsize,
}

impl Gauge {
    pub const fn new() -> Self {
        Self { now: AtomicUsize::new(0), peak: AtomicUsize::new(0) }
    }

    /// Counts one request for `span`.
    pub async fn busy_for(&self, span: Duration) {
        self.peak.fetch_max(self.now.fetch_add(1, Relaxed) + 1, Relaxed);
        tokio::time::sleep(span).await;
        self.now.fetch_sub(1, Relaxed);
    }

    pub fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }
}

/// Admits at most so many requests in any one second, by time of arrival.
pub struct Turnstile {
    per_second: usize,
    admitted: Mutex<VecDeque<Instant>>,
    refused: AtomicUsize,
}

impl Turnstile {
    pub const fn new(per_second: usize) -> Self {
        Self { per_second, admitted: Mutex::new(VecDeque::new()), refused: AtomicUsize::new(0) }
    }

    pub fn admits(&self) -> bool {
        let mut admitted = self.admitted.lock().unwrap();
        let now = Instant::now();
        admitted.retain(|&arrival| now - arrival < Duration::from_secs(1));
        let has_room = admitted.len() < self.per_second;
        if has_room {
            admitted.push_back(now);
        } else {
            self.refused.fetch_add(1, Relaxed);
        }
        has_room
    }

    pub fn refused(&self) -> usize {
        self.refused.load(Relaxed)
    }
}
