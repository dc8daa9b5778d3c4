//! A limiter that is audited: within its bound, first come first served, and held up by nobody for more than their share.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use fastrand::Rng;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use paceline::sim::SimClock;
use paceline::{AcquireError, Clock, EndStream, Instant, Limiter, MultiLimiter, Rate, Rule, StrictWindow, TokenBucket};

use crate::world::Roll;

/// Far more than it takes to find that a few waiters are frozen, and far less than anyone's share.
const LEEWAY: Duration = Duration::from_micros(1);

enum Kind {
    Bucket(TokenBucket<SimClock>),
    Window(StrictWindow<SimClock>),
    Both(MultiLimiter<SimClock, 2>),
}

pub struct AuditedLimiter {
    kind: Kind,
    clock: SimClock,
    rate: Rate,
    burst: u64,
    waiting: Roll<Request>,
    grants: RefCell<Vec<(Instant, u64)>>,
}

struct Request {
    attentive: bool,
    since: Instant,
    /// The time that its tokens take to come, and the same with all who were ahead of it.
    share: Duration,
    shares: Duration,
}

impl AuditedLimiter {
    pub fn new(rng: &mut Rng, clock: SimClock) -> Self {
        let (rate, burst) = (Rate::new(rng.u64(2..=7), Duration::from_millis(rng.u64(1..=20))), rng.u64(1..=4));
        let kind = match rng.u8(..4) {
            0 => Kind::Window(StrictWindow::new(rate, clock.clone())),
            1 => Kind::Both(MultiLimiter::new([Rule::bucket(rate, burst), Rule::window(rate)], clock.clone())),
            _ => Kind::Bucket(TokenBucket::new(rate, burst, clock.clone())),
        };
        Self { kind, clock, rate, burst, waiting: Roll::new(), grants: RefCell::default() }
    }

    pub fn for_caller(&self, attentive: bool) -> Caller<'_> {
        Caller { limiter: self, attentive, grants: Cell::new(0) }
    }

    /// The burst of its bucket and the limit of its window.
    fn limits(&self) -> [Option<u64>; 2] {
        let (bucket, window) = (!matches!(self.kind, Kind::Window(_)), !matches!(self.kind, Kind::Bucket(_)));
        [bucket.then_some(self.burst), window.then_some(self.rate.tokens())]
    }

    pub fn take(&self, cost: u64, attentive: bool) -> LocalBoxFuture<'_, Result<(), AcquireError>> {
        Box::pin(async move {
            let share = match self.kind {
                Kind::Bucket(_) => self.rate.period() * cost as u32 / self.rate.tokens() as u32,
                _ => self.rate.period(),
            };
            let ahead: Duration = self.waiting.entries.borrow().iter().map(|(_, request)| request.share).sum();
            let place = self.waiting.join(Request { attentive, since: self.clock.now(), share, shares: ahead + share });
            let outcome = match &self.kind {
                Kind::Bucket(bucket) => bucket.acquire(cost).await,
                Kind::Window(window) => window.acquire(cost).await,
                Kind::Both(both) => both.acquire([cost; 2]).await,
            };
            let too_small = self.limits().into_iter().flatten().find(|&most| cost > most);
            assert_eq!(outcome.err(), too_small.map(|most| AcquireError::TooLarge { asked: cost, most }));
            outcome?;
            let passed =
                self.waiting.entries.borrow().iter().any(|(number, other)| *number < place.1 && other.attentive);
            assert!(!(passed && attentive), "a later request was served first");
            self.grants.borrow_mut().push((self.clock.now(), cost));
            Ok(())
        })
    }

    /// Call it when no task is woken.
    pub fn check_at_rest(&self, stall_end: Instant) {
        let moved = self.grants.borrow().last().map_or(stall_end, |&(time, _)| time.max(stall_end));
        for (_, request) in self.waiting.entries.borrow().iter().filter(|(_, request)| request.attentive) {
            assert!(self.clock.now() - request.since.max(moved) <= request.shares + LEEWAY, "a waiter is held up");
        }
    }

    /// Looks at every span from one grant to another.
    pub fn check_bound(&self) {
        let (grants, [burst, limit], period) = (self.grants.borrow(), self.limits(), self.rate.period());
        for (first, &(start, _)) in grants.iter().enumerate() {
            let mut total = 0;
            for &(end, cost) in &grants[first..] {
                total += cost;
                let earned = ((end - start).as_nanos() * u128::from(self.rate.tokens()) / period.as_nanos()) as u64;
                assert!(burst.is_none_or(|burst| total <= burst + earned), "the bucket granted too much");
                assert!(
                    limit.is_none_or(|limit| total <= limit || end - start >= period),
                    "the window granted too much"
                );
            }
        }
    }
}

/// The limiter as one stream or one retry sees it.
pub struct Caller<'a> {
    limiter: &'a AuditedLimiter,
    attentive: bool,
    grants: Cell<u32>,
}

impl Caller<'_> {
    pub fn grants(&self) -> u32 {
        self.grants.get()
    }
}

impl Limiter for Caller<'_> {
    type Error = AcquireError;
    type OnRefusal = EndStream;
    type Acquire<'a>
        = LocalBoxFuture<'a, Result<(), AcquireError>>
    where
        Self: 'a;

    fn acquire(&self, cost: u64) -> Self::Acquire<'_> {
        self.limiter.take(cost, self.attentive).inspect(|_| self.grants.update(|grants| grants + 1)).boxed_local()
    }
}
