//! Keys in sharded hash tables. A key takes 8 bytes beside itself, and has a gate only if it needs one.

use alloc::borrow::ToOwned;
use alloc::boxed::Box;
use core::borrow::Borrow;
use core::hash::{BuildHasher, Hash};

use super::arena::Arena;
use super::hasher::KeyHasher;
use super::limiter::{Admission, Call};
use super::shard::{Owner, Packed, Shard, Unpacked};
use super::{KeyTable, KeyedError, KeyedLimiter, Quota};
use crate::debug::debug_by_name;
use crate::limiter::meter::reading;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::Relaxed;
use crate::wait::Locked;
use crate::{BucketState, Clock, DefaultLock, RateError};

/// A token bucket for each client or host. [`KeyedLimiter`] has the methods.
///
/// `K` is the key as callers pass it, so `str` looks keys up without allocating. Idle keys are cleared in the course
/// of later calls. The default hasher is SipHash-1-3 with a random key, which withstands keys chosen to collide.
///
/// ```
/// use core::time::Duration;
/// use paceline::{KeyedBuckets, KeyedError, Quota, Rate, TryAcquireError, sim::Sim};
///
/// const FREE: Quota = Quota::new(Rate::per_minute(6), 1);
/// const PAID: Quota = Quota::new(Rate::per_second(50), 100);
///
/// let tier = |client: &str| if client.starts_with("paid-") { PAID } else { FREE };
/// let clients = KeyedBuckets::new(100_000, tier, Sim::new().clock());
///
/// assert_eq!(clients.try_acquire("paid-ada", 20), Ok(()));
/// assert_eq!(clients.try_acquire("bob", 1), Ok(()));
/// let retry_after = TryAcquireError::NotYet(Duration::from_secs(10));
/// assert_eq!(clients.try_acquire("bob", 1), Err(KeyedError::Bucket(retry_after)));
/// ```
pub type KeyedBuckets<K, C, S = KeyHasher> = KeyedLimiter<HeapKeys<K, S>, C>;

/// The [`KeyTable`] of [`KeyedBuckets`].
pub struct HeapKeys<K: ToOwned + ?Sized, S> {
    quota: Box<dyn Fn(&K) -> Quota + Send + Sync>,
    hasher: S,
    /// A power of two of them.
    shards: Box<[OwnLine<K::Owned>]>,
    max_keys: usize,
    /// The keys in all shards.
    stored: AtomicUsize,
    slots: Arena,
}

/// A shard in a cache line of its own.
#[repr(align(64))]
struct OwnLine<K>(Locked<DefaultLock, Shard<K>>);

/// How many keys of other shards one call may sweep.
const SWEEP_BUDGET: usize = 50_000;

impl<K: Hash + Eq + ToOwned + ?Sized, C: Clock> KeyedBuckets<K, C> {
    /// Buckets for up to `max_keys` keys at a time, whose rate and burst `quota` chooses by key.
    ///
    /// # Panics
    ///
    /// If `max_keys` is zero. [`try_new`](Self::try_new) returns an error instead.
    #[track_caller]
    pub fn new(max_keys: usize, quota: impl Fn(&K) -> Quota + Send + Sync + 'static, clock: C) -> Self {
        Self::with_hasher(max_keys, quota, clock, KeyHasher::random())
    }

    /// As `new`, for a cap from configuration.
    pub fn try_new(
        max_keys: usize,
        quota: impl Fn(&K) -> Quota + Send + Sync + 'static,
        clock: C,
    ) -> Result<Self, RateError> {
        if max_keys == 0 { Err(RateError::ZeroKeys) } else { Ok(Self::new(max_keys, quota, clock)) }
    }
}

impl<K: Hash + Eq + ToOwned + ?Sized, C: Clock, S: BuildHasher> KeyedBuckets<K, C, S> {
    /// As `new`, with a hasher of your own. A faster one suits keys that clients cannot choose.
    #[track_caller]
    pub fn with_hasher(
        max_keys: usize,
        quota: impl Fn(&K) -> Quota + Send + Sync + 'static,
        clock: C,
        hasher: S,
    ) -> Self {
        assert!(max_keys > 0, "{}", RateError::ZeroKeys);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let shards = (cores * 4).min(max_keys.div_ceil(8)).next_power_of_two();
        let shards = (0..shards).map(|_| OwnLine(Locked::new(Shard::new()))).collect();
        let (quota, stored, slots) = (Box::new(quota), AtomicUsize::new(0), Arena::new());
        Self { table: HeapKeys { quota, hasher, shards, max_keys, stored, slots }, clock }
    }
}

impl<K: Hash + Eq + ToOwned + ?Sized, S: BuildHasher> KeyTable for HeapKeys<K, S> {
    type Key = K;
    type Lock = DefaultLock;

    #[inline]
    fn quota(&self, key: &K) -> Quota {
        (self.quota)(key)
    }

    #[inline]
    fn admit(&self, key: &K, call: &Call, clock: &impl Clock) -> Admission<'_, DefaultLock> {
        let (now, hash) = (reading(clock), self.hasher.hash_one(key));
        let visit = Visit { table: self, clock, now, key, hash, call };
        let served =
            visit.in_shard(home(hash), |shard| if shard.is_due_a_sweep() { None } else { visit.serve_here(shard) });
        served.unwrap_or_else(|| visit.tidy_and_serve())
    }

    fn keys(&self) -> usize {
        self.stored.load(Relaxed)
    }
}

/// A key's shard, from bits of its hash that the shard's own table does not use.
#[inline]
fn home(hash: u64) -> usize {
    (hash >> 40) as usize
}

/// The table during one call.
struct Visit<'a, 'c, K: ToOwned + ?Sized, S, C> {
    table: &'a HeapKeys<K, S>,
    clock: &'c C,
    now: u64,
    key: &'c K,
    hash: u64,
    call: &'c Call,
}

impl<'a, K: Hash + Eq + ToOwned + ?Sized, S: BuildHasher, C: Clock> Visit<'a, '_, K, S, C> {
    #[inline]
    fn in_shard<R>(&self, index: usize, section: impl FnOnce(&mut Shard<K::Owned>) -> R) -> R {
        let shards = &self.table.shards;
        shards[index & (shards.len() - 1)].0.with(|shard| {
            shard.now = shard.now.max(self.now);
            section(shard)
        })
    }

    /// `None` if the key is new and the table is at its cap.
    #[inline(always)]
    fn serve_here(&self, shard: &mut Shard<K::Owned>) -> Option<Admission<'a, DefaultLock>> {
        self.serve_known(shard).or_else(|| self.serve_new(shard))
    }

    #[inline(always)]
    fn serve_known(&self, shard: &mut Shard<K::Owned>) -> Option<Admission<'a, DefaultLock>> {
        let &Self { key, hash, call, .. } = self;
        // Touching the key's likeliest place lets that cache miss overlap the one for the table's control bytes.
        let likeliest = shard.keys.get_bucket(hash as usize & (shard.keys.num_buckets() - 1));
        core::hint::black_box(likeliest.map(|(_, packed)| *packed));

        let (_, packed) = shard.keys.find_mut(hash, |(known, _)| known.borrow() == key)?;
        if let Unpacked::Refill(refill) = packed.unpack(shard.epoch)
            && let Some(answer) = call.answer_briefly(refill, shard.now)
            && let Some(answer) = answer.map(|refill| Packed::refill(refill, shard.epoch)).transpose()
        {
            return Some(answer.map(|repacked| *packed = repacked).map(|()| None));
        }
        Some(self.serve(packed, shard.epoch, &mut shard.now))
    }

    /// Answers from the key's 8 bytes if that is possible, and otherwise lends its gate.
    #[inline(never)]
    fn serve(&self, packed: &mut Packed, epoch: u64, now: &mut u64) -> Admission<'a, DefaultLock> {
        let refill = match packed.unpack(epoch) {
            Unpacked::Refill(refill) => refill,
            Unpacked::Slot(number) => {
                let slot = self.table.slots.get(number);
                let Some(refill) = slot.hand_back(now, self.clock) else { return Ok(Some(slot.lease())) };
                let Some(repacked) = Packed::refill(refill, epoch) else { return Ok(Some(slot.lease())) };
                *packed = repacked;
                self.table.slots.give_back(number);
                refill
            }
        };
        if let Some((refill, answer)) = self.call.answer(refill, *now)
            && let Some(repacked) = Packed::refill(refill, epoch)
        {
            *packed = repacked;
            return answer.map(|()| None);
        }
        self.lend_slot(packed, self.call.quota.bucket(refill, *now))
    }

    #[cold]
    fn lend_slot(&self, packed: &mut Packed, bucket: BucketState) -> Admission<'a, DefaultLock> {
        let number = self.table.slots.take();
        let slot = self.table.slots.get(number);
        slot.assign(bucket, self.clock);
        *packed = Packed::slot(number);
        Ok(Some(slot.lease()))
    }

    /// Serves a key after any sweep that is due, making room for it if need be.
    #[inline(never)]
    fn tidy_and_serve(&self) -> Admission<'a, DefaultLock> {
        let mut swept = false;
        let mut attempt = || {
            self.in_shard(home(self.hash), |shard| {
                if shard.is_due_a_sweep() {
                    shard.sweep(self);
                    swept = true;
                }
                self.serve_here(shard)
            })
        };
        let max_keys = self.table.max_keys;
        let admission = loop {
            if let Some(admission) = attempt() {
                break admission;
            }
            let has_room = |index| {
                self.in_shard(index, |shard| shard.reclaim(self));
                self.table.keys() < max_keys
            };
            if !self.all_shards().any(has_room) {
                break Err(KeyedError::TooManyKeys { max_keys });
            }
        };
        if swept {
            self.sweep_others();
        }
        admission
    }

    /// Adds the key, unless the table is at its cap.
    #[inline(never)]
    fn serve_new(&self, shard: &mut Shard<K::Owned>) -> Option<Admission<'a, DefaultLock>> {
        let &Self { key, hash, .. } = self;
        let HeapKeys { stored, max_keys, .. } = self.table;
        let owned = (self.table.keys() < *max_keys).then(|| key.to_owned())?;
        shard.make_room(self);
        stored.fetch_update(Relaxed, Relaxed, |stored| (stored < *max_keys).then_some(stored + 1)).ok()?;
        let (epoch, now) = (shard.epoch, shard.now);
        let mut entry = shard.keys.insert_unique(hash, (owned, Packed::FULL), |(key, _)| self.hash(key));
        let admission = self.serve(&mut entry.get_mut().1, epoch, &mut shard.now);
        let idle_at = match entry.get().1.unpack(epoch) {
            Unpacked::Refill(refill) => refill.full_at,
            Unpacked::Slot(_) => now,
        };
        shard.expect_idle(idle_at, hash);
        Some(admission)
    }

    /// Shards that no call reaches would otherwise keep their idle keys.
    fn sweep_others(&self) {
        let mut visited = 0;
        for index in self.all_shards() {
            self.in_shard(index, |shard| {
                if visited < SWEEP_BUDGET && shard.is_due_a_sweep() {
                    visited += shard.keys.len();
                    shard.sweep(self);
                }
            });
        }
    }

    /// Every shard, starting with the key's own.
    fn all_shards(&self) -> core::ops::Range<usize> {
        home(self.hash)..home(self.hash) + self.table.shards.len()
    }
}

impl<K: Hash + ToOwned + ?Sized, S: BuildHasher, C: Clock> Owner<K::Owned> for Visit<'_, '_, K, S, C> {
    fn hash(&self, key: &K::Owned) -> u64 {
        self.table.hasher.hash_one::<&K>(key.borrow())
    }

    fn slot_busy_until(&self, number: usize) -> Option<u64> {
        self.table.slots.get(number).busy_until(self.clock)
    }

    fn forget(&self, state: Unpacked) {
        if let Unpacked::Slot(number) = state {
            self.table.slots.give_back(number);
        }
        self.table.stored.fetch_sub(1, Relaxed);
    }
}

debug_by_name!([K: ToOwned + ?Sized, S] HeapKeys<K, S>);
