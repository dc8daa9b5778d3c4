//! The jobs, the maps that run them, and the record of what became of each.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};
use std::time::Duration;

use fastrand::Rng;
use futures_util::{FutureExt, StreamExt};
use paceline::prelude::*;
use paceline::{Limit, Pool, Rate, TokenBucket};
use smol::future::{or, yield_now};

pub const TOKENS_A_SECOND: u64 = 100_000;
pub const BURST: u64 = 100;
pub const MOST_COST: u64 = 3;
const MOST_SLOTS: usize = 12;

const DROPPED: u8 = 1;
const DELIVERED: u8 = 16;

pub trait Runtime: Clock<Sleep: Send> + Send + Sync + 'static {
    fn spawn<T: Send + 'static>(job: impl Future<Output = T> + Send + 'static) -> impl Future<Output = T> + Send;
}

pub struct Load<R> {
    pool: Pool,
    slots_in_use: AtomicUsize,
    pub bucket: TokenBucket<R>,
    pub tokens: AtomicU64,
    issued: AtomicUsize,
    /// How many items have been dropped, after delivery or without.
    pub settled: AtomicUsize,
    pub fates: Vec<AtomicU8>,
}

struct Item<R> {
    id: usize,
    load: Arc<Load<R>>,
}

impl<R> Drop for Item<R> {
    fn drop(&mut self) {
        self.load.fates[self.id].fetch_add(DROPPED, Relaxed);
        self.load.settled.fetch_add(1, SeqCst);
    }
}

/// A share of a count that must never pass a limit.
struct Share<'a>(&'a AtomicUsize, usize);

impl<'a> Share<'a> {
    #[track_caller]
    fn take(count: &'a AtomicUsize, share: usize, limit: usize) -> Self {
        assert!(count.fetch_add(share, Relaxed) + share <= limit, "a limit of {limit} is passed");
        Self(count, share)
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

impl<R: Runtime> Load<R> {
    pub fn new(clock: R, jobs: usize) -> Self {
        Self {
            pool: Pool::new(MOST_SLOTS),
            slots_in_use: 0.into(),
            bucket: TokenBucket::new(Rate::per_second(TOKENS_A_SECOND), BURST, clock),
            tokens: 0.into(),
            issued: 0.into(),
            settled: 0.into(),
            fates: (0..jobs).map(|_| 0.into()).collect(),
        }
    }

    /// Runs maps until the jobs run out. The first driver keeps one map for the whole run.
    pub async fn drive(self: Arc<Self>, seed: u64) {
        let mut rng = Rng::with_seed(seed);
        while self.issued.load(Relaxed) < self.fates.len() {
            self.pool.set_limit(rng.usize(MOST_SLOTS / 2..=MOST_SLOTS));
            let count = if seed == 0 { usize::MAX } else { rng.usize(1..1_000) };
            let wanted = if seed == 0 || rng.bool() { usize::MAX } else { rng.usize(..count) };
            self.run_map(count, wanted, &mut rng).await;
        }
    }

    /// Maps `count` items, and drops the map after `wanted` results.
    async fn run_map(self: &Arc<Self>, count: usize, wanted: usize, rng: &mut Rng) {
        let (limit, ordered) = (rng.usize(1..=100), rng.bool());
        let (running, pulled) = (&AtomicUsize::new(0), &AtomicUsize::new(0));
        let ids = (0..count).map(|_| self.issued.fetch_add(1, Relaxed)).take_while(|&id| id < self.fates.len());
        let job = |id| {
            pulled.fetch_add(1, Relaxed);
            let (share, item) = (Share::take(running, 1, limit), Item { id, load: self.clone() });
            let (mut rng, work) = (Rng::with_seed(id as u64), item.work());
            let work = if rng.u8(..4) == 0 { R::spawn(work).left_future() } else { work.right_future() };
            work.inspect(move |_| drop(share))
        };
        let mut map = pin!(match ordered {
            true => ids.parallel_map_ordered(Limit::new(limit).window(2 * limit), job).left_stream(),
            false => ids.parallel_map(limit, job).right_stream(),
        });
        let (mut delivered, mut last) = (0, None);
        while delivered < wanted {
            let Some(item) = map.next().await else {
                return assert_eq!(delivered, pulled.load(Relaxed), "a result is lost");
            };
            assert!(
                pulled.load(Relaxed) - delivered <= if ordered { 2 * limit } else { limit },
                "the window is passed"
            );
            assert!(!ordered || last.replace(item.id) < Some(item.id), "a result is out of order");
            self.fates[item.id].fetch_add(DELIVERED, Relaxed);
            delivered += 1;
        }
    }

    async fn use_slots(&self, weight: usize) {
        let _permit = self.pool.acquire(weight).await.unwrap();
        let _share = Share::take(&self.slots_in_use, weight, MOST_SLOTS);
        yield_now().await;
    }

    async fn use_tokens(&self, cost: u64) {
        self.bucket.acquire(cost).await.unwrap();
        self.tokens.fetch_add(cost, SeqCst);
    }

    /// Checks the record, once every item has been dropped.
    pub fn audit(&self) -> String {
        let count = |fate| self.fates.iter().filter(|other| other.load(Relaxed) == fate).count();
        let (delivered, dropped) = (count(DELIVERED + DROPPED), count(DROPPED));
        assert_eq!(delivered + dropped, self.fates.len(), "a job was not delivered or dropped exactly once");
        assert_eq!((self.pool.running(), self.pool.waiting(), self.bucket.waiting()), (0, 0, 0));
        format!("{delivered} jobs delivered and {dropped} dropped")
    }
}

impl<R: Runtime> Item<R> {
    /// Waits for slots or tokens, and now and then gives up after a few polls or a short time.
    async fn work(self) -> Self {
        let (mut rng, load) = (Rng::with_seed(!self.id as u64), &self.load);
        let (kind, weight, cost) = (rng.u8(..16), rng.usize(1..=3), rng.u64(1..=MOST_COST));
        let work = async {
            match kind {
                0..=1 => load.use_tokens(cost).await,
                2..=9 => load.use_slots(weight).await,
                10..=12 => yield_now().await,
                _ => {}
            }
        };
        let patience = async {
            match rng.u8(..32) {
                0 => load.bucket.clock().sleep(Duration::from_micros(200)).await,
                yields @ 1..=4 => {
                    for _ in 0..yields {
                        yield_now().await;
                    }
                }
                _ => std::future::pending().await,
            }
        };
        or(work, patience).await;
        self
    }
}
