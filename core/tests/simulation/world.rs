//! What the pipelines share, and the work that their jobs do.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::ops::RangeInclusive;
use std::task::Poll;
use std::time::Duration;

use fastrand::Rng;
use paceline::sim::SimClock;
use paceline::{Clock, GaveUp, Instant, Priority, Retry};

use crate::limiter::AuditedLimiter;
use crate::pool::AuditedPool;

pub struct World {
    pub clock: SimClock,
    pub pool: AuditedPool,
    pub limiter: AuditedLimiter,
    /// When the executor last came out of a stall.
    pub stall_end: Cell<Instant>,
    rng: RefCell<Rng>,
}

impl World {
    pub fn new(seed: u64, clock: SimClock) -> Self {
        let mut rng = Rng::with_seed(!seed);
        let (pool, limiter) = (AuditedPool::new(rng.usize(1..=4)), AuditedLimiter::new(&mut rng, clock.clone()));
        Self { clock, pool, limiter, stall_end: Cell::default(), rng: rng.into() }
    }

    pub fn pick(&self, range: RangeInclusive<usize>) -> usize {
        self.rng.borrow_mut().usize(range)
    }

    pub fn one_in(&self, odds: usize) -> bool {
        self.pick(1..=odds) == 1
    }

    /// Whole milliseconds, so that many things happen at the same instant.
    pub fn span(&self) -> Duration {
        Duration::from_millis(self.pick(0..=6) as u64)
    }

    fn patience(&self) -> Duration {
        if self.one_in(2) { Duration::MAX } else { self.span() * 2 }
    }

    /// Yields or sleeps. A caller is `attentive` if it must be polled whenever it is woken.
    pub async fn dawdle(&self, attentive: bool) {
        let mut yields = self.pick(0..=3).saturating_sub(1);
        poll_fn(|cx| {
            let Some(left) = yields.checked_sub(1) else { return Poll::Ready(()) };
            yields = left;
            cx.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
        let end = self.clock.now() + self.span();
        self.clock.sleep_until(end).await;
        assert!(!attentive || self.clock.now() == end.max(self.stall_end.get()), "a job was kept waiting");
    }

    pub async fn dawdle_in_pool(&self, attentive: bool) {
        let class = [Priority::High, Priority::Normal, Priority::Low][self.pick(0..=3) % 3];
        self.pool.run(self.pick(1..=3), class, attentive, self.dawdle(attentive)).await;
    }

    /// One job's work, which a timeout may cancel at any point.
    pub async fn work(&self, attentive: bool) {
        let work = async {
            match self.pick(0..=5) {
                0 => {}
                1 => self.dawdle(attentive).await,
                2..=3 => self.dawdle_in_pool(attentive).await,
                4 => drop(self.limiter.take(self.pick(1..=3) as u64, attentive).await),
                _ => self.retry(attentive).await,
            }
        };
        let (patience, start) = (self.patience(), self.clock.now());
        if self.clock.timeout(patience, work).await.is_err() {
            assert!(self.clock.now() >= start + patience, "it timed out early");
        }
    }

    async fn retry(&self, attentive: bool) {
        let (retries, delay) = (self.pick(0..=2) as u32, self.span());
        let (attempts, next_at, succeeded) = (&Cell::new(0), &Cell::new(Instant::ZERO), &Cell::new(false));
        let limiter = self.limiter.for_caller(attentive);
        let attempt = || {
            attempts.set(attempts.get() + 1);
            assert_eq!(limiter.grants(), attempts.get(), "each attempt takes one token");
            assert!(self.clock.now() >= next_at.get(), "the delay was cut short");
            async move {
                self.dawdle_in_pool(attentive).await;
                succeeded.set(self.one_in(2));
                succeeded.get().then_some(()).ok_or(())
            }
        };
        let policy = Retry::new(&self.clock).fixed(delay).retries(retries);
        let retrying = policy.run(attempt).timeout(self.patience()).on_retry(|setback| {
            assert!((delay / 2..=delay).contains(&setback.delay()));
            next_at.set(self.clock.now() + setback.delay());
        });
        let outcome = retrying.rate_limit(&limiter).await.map_err(|error| (error.reason, error.attempts));
        assert_eq!(outcome, if succeeded.get() { Ok(()) } else { Err((GaveUp::OutOfRetries, retries + 1)) });
        assert!(attempts.get() <= retries + 1);
    }
}

/// Those who wait, in order of arrival.
pub struct Roll<T> {
    issued: Cell<u64>,
    pub entries: RefCell<Vec<(u64, T)>>,
}

/// A place on a [`Roll`], until this is dropped.
pub struct Place<'a, T>(&'a Roll<T>, pub u64);

impl<T> Roll<T> {
    pub fn new() -> Self {
        Self { issued: Cell::new(0), entries: RefCell::default() }
    }

    pub fn join(&self, entry: T) -> Place<'_, T> {
        self.issued.set(self.issued.get() + 1);
        self.entries.borrow_mut().push((self.issued.get(), entry));
        Place(self, self.issued.get())
    }
}

impl<T> Drop for Place<'_, T> {
    fn drop(&mut self) {
        self.0.entries.borrow_mut().retain(|(number, _)| *number != self.1);
    }
}
