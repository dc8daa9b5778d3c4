//! One lock's share of the keys, and how idle ones are found.
//!
//! A sweep visits every key, so one runs only when time or insertions have paid for it. At the cap that is not often
//! enough to find each idle key, so the shard also lists the sixteenth of its keys that will be idle soonest.

use alloc::boxed::Box;
use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;

use hashbrown::HashTable;

use super::quota::Refill;

/// A key's bucket in 8 bytes: a [`Refill`] counted from the shard's epoch, or the number of the slot that has it.
#[derive(Clone, Copy)]
pub(super) struct Packed(u64);

pub(super) enum Unpacked {
    Refill(Refill),
    Slot(usize),
}

impl Packed {
    pub(super) const FULL: Self = Self(0);
    const SLOT: u64 = 1 << 63;
    /// The top bits below `SLOT` say how many of the rest are the excess. The time has what remains.
    const VALUE_BITS: u32 = 58;

    #[inline]
    pub(super) fn refill(Refill { full_at, excess }: Refill, epoch: u64) -> Option<Self> {
        let time = full_at.saturating_sub(epoch);
        let width = u64::BITS - excess.leading_zeros();
        let fits = width < 32 && time >> (Self::VALUE_BITS - width) == 0;
        fits.then(|| Self(u64::from(width) << Self::VALUE_BITS | time << width | excess))
    }

    pub(super) fn slot(number: usize) -> Self {
        Self(Self::SLOT | number as u64)
    }

    #[inline]
    pub(super) fn unpack(self, epoch: u64) -> Unpacked {
        if self.0 & Self::SLOT != 0 {
            return Unpacked::Slot((self.0 - Self::SLOT) as usize);
        }
        let (width, value) = (self.0 >> Self::VALUE_BITS, self.0 % (1 << Self::VALUE_BITS));
        let (time, excess) = (value >> width, value % (1 << width));
        Unpacked::Refill(Refill { full_at: epoch + time, excess })
    }
}

/// What a shard needs from the table around it.
pub(super) trait Owner<K> {
    fn hash(&self, key: &K) -> u64;

    /// `None` if the slot is idle, and otherwise a time before which it will not be.
    fn slot_busy_until(&self, number: usize) -> Option<u64>;

    /// Takes back what a key held.
    fn forget(&self, state: Unpacked);
}

pub(super) struct Shard<K> {
    pub(super) keys: HashTable<(K, Packed)>,
    /// The time of the last sweep.
    pub(super) epoch: u64,
    /// The latest time seen, which stands in for any earlier reading.
    pub(super) now: u64,
    soonest: Option<Box<Soonest>>,
}

/// The hash of every key that may be idle by `horizon`, with the earliest time that it can be.
struct Soonest {
    horizon: u64,
    keys: BinaryHeap<Reverse<(u64, u64)>>,
}

/// How long a key whose bucket is full, but whose waiters have yet to run, is left alone.
const LINGER: u64 = 1_000_000;

impl<K> Shard<K> {
    pub(super) const fn new() -> Self {
        Self { keys: HashTable::new(), epoch: 0, now: 0, soonest: None }
    }

    /// Whether a second has passed since the last sweep, and 100 us for each key that the next would visit.
    #[inline]
    pub(super) fn is_due_a_sweep(&self) -> bool {
        self.now - self.epoch >= 1_000_000_000 + 100_000 * self.keys.len() as u64
    }

    /// Forgets every idle key, and gives back memory if that leaves the table mostly empty.
    #[cold]
    pub(super) fn sweep(&mut self, owner: &impl Owner<K>) {
        let (epoch, now) = (self.epoch, self.now);
        self.keys.retain(|(_, packed)| {
            let keep = busy_until(packed.unpack(epoch), now, owner).is_some();
            match packed.unpack(epoch) {
                state if !keep => owner.forget(state),
                Unpacked::Refill(refill) => *packed = Packed::refill(refill, now).unwrap_or(*packed),
                Unpacked::Slot(_) => {}
            }
            keep
        });
        (self.epoch, self.soonest) = (now, None);
        if self.keys.len() < self.keys.capacity() / 8 {
            self.keys.shrink_to(self.keys.len() * 2, |(key, _)| owner.hash(key));
        }
    }

    /// Makes room for one more key, by a sweep if possible, and so that many more fit before the next.
    pub(super) fn make_room(&mut self, owner: &impl Owner<K>) {
        if self.keys.len() == self.keys.capacity() {
            self.sweep(owner);
            self.keys.reserve(self.keys.len() / 4 + 1, |(key, _)| owner.hash(key));
        }
    }

    /// Notes that a key will not be idle before `time`.
    pub(super) fn expect_idle(&mut self, time: u64, hash: u64) {
        if let Some(soonest) = self.soonest.as_mut().filter(|soonest| time <= soonest.horizon) {
            soonest.keys.push(Reverse((time, hash)));
        }
    }

    /// Forgets at least one idle key if there is one, in amortised logarithmic time.
    pub(super) fn reclaim(&mut self, owner: &impl Owner<K>) {
        while let Some(hash) = self.pop_expected() {
            let Ok(entry) = self.keys.find_entry(hash, |(key, _)| owner.hash(key) == hash) else { continue };
            match busy_until(entry.get().1.unpack(self.epoch), self.now, owner) {
                Some(time) => self.expect_idle(time, hash),
                None => return owner.forget(entry.remove().0.1.unpack(self.epoch)),
            }
        }
        if self.soonest.as_ref().is_none_or(|soonest| soonest.horizon <= self.now) {
            self.sweep(owner);
            self.list_soonest(owner);
        }
    }

    fn pop_expected(&mut self) -> Option<u64> {
        let keys = &mut self.soonest.as_mut()?.keys;
        keys.peek().filter(|Reverse((time, _))| *time <= self.now && *time != u64::MAX)?;
        keys.pop().map(|Reverse((_, hash))| hash)
    }

    fn list_soonest(&mut self, owner: &impl Owner<K>) {
        let idle_at = |packed: Packed| busy_until(packed.unpack(self.epoch), self.now, owner).unwrap_or(self.now);
        let mut times: Vec<_> = self.keys.iter().map(|(key, packed)| (idle_at(*packed), key)).collect();
        let horizon = match times.len() {
            0 => u64::MAX,
            len => times.select_nth_unstable_by_key(len / 16, |(time, _)| *time).1.0,
        };
        let soon = times.iter().filter(|(time, _)| *time <= horizon);
        let keys = soon.map(|(time, key)| Reverse((*time, owner.hash(key)))).collect();
        self.soonest = Some(Box::new(Soonest { horizon, keys }));
    }
}

/// `None` if the key is idle, and otherwise when to look again, which is after `now` unless time has run out.
#[inline]
fn busy_until<K>(state: Unpacked, now: u64, owner: &impl Owner<K>) -> Option<u64> {
    match state {
        Unpacked::Refill(refill) => Some(refill.full_at).filter(|&time| time > now),
        Unpacked::Slot(number) => {
            owner.slot_busy_until(number).map(|time| if time > now { time } else { now.saturating_add(LINGER) })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Owner, Packed, Refill, Shard, Unpacked};

    struct NoSlots;

    impl Owner<u64> for NoSlots {
        fn hash(&self, key: &u64) -> u64 {
            fastrand::Rng::with_seed(*key).u64(..)
        }

        fn slot_busy_until(&self, _: usize) -> Option<u64> {
            None
        }

        fn forget(&self, _: Unpacked) {}
    }

    /// A shard at the time `now`, whose keys fall idle at the times from 1 to `keys`.
    fn shard(keys: u64, now: u64) -> Shard<u64> {
        let mut shard = Shard { now, ..Shard::new() };
        for key in 1..=keys {
            let packed = Packed::refill(Refill { full_at: key, excess: 0 }, 0).unwrap();
            shard.keys.insert_unique(NoSlots.hash(&key), (key, packed), |(key, _)| NoSlots.hash(key));
        }
        shard
    }

    #[test]
    fn more_keys_put_off_the_next_sweep() {
        assert_eq!([1_009_999_999, 1_010_000_000].map(|now| shard(100, now).is_due_a_sweep()), [false, true]);
    }

    #[test]
    fn a_sweep_shrinks_only_a_table_that_is_mostly_empty_and_leaves_room_to_double() {
        for (left, buckets) in [(60, 512), (20, 64)] {
            let mut shard = shard(250, 250 - left);
            shard.sweep(&NoSlots);
            assert_eq!((shard.keys.len() as u64, shard.keys.num_buckets()), (left, buckets));
        }
    }

    #[test]
    fn a_full_table_grows_unless_a_sweep_frees_much_of_it() {
        for (idle, buckets) in [(16, 512), (150, 256)] {
            let mut shard = shard(224, idle);
            shard.make_room(&NoSlots);
            assert_eq!((shard.keys.len() as u64, shard.keys.num_buckets()), (224 - idle, buckets));
        }
    }
}
