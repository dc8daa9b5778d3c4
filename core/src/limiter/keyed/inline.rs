//! Keys in a fixed array, each with a gate.

use super::limiter::{Admission, Call};
use super::quota::Refill;
use super::slot::{Locked, Slot};
use super::{KeyTable, KeyedError, KeyedLimiter, Quota};
use crate::limiter::debug_by_name;
use crate::sync::const_fn;
use crate::{Clock, DefaultLock, Lock};

/// A token bucket for each of up to `N` keys at a time, with no heap. [`KeyedLimiter`] has the methods.
///
/// Keys are compared one by one under the lock, so keep `N` to a few dozen. A new key takes an idle key's place.
///
/// ```
/// use paceline::{InlineKeyedBuckets, KeyedError, Quota, Rate, sim::Sim};
///
/// const EACH_NODE: Quota = Quota::new(Rate::per_second(1), 3);
///
/// let nodes = InlineKeyedBuckets::<u8, _, 2>::new(|_| EACH_NODE, Sim::new().clock());
/// assert_eq!(nodes.try_acquire(&7, 3), Ok(()));
/// assert_eq!(nodes.try_acquire(&8, 1), Ok(()));
/// assert_eq!(nodes.try_acquire(&9, 1), Err(KeyedError::TooManyKeys { max_keys: 2 }));
/// ```
///
/// An `N` of zero does not compile:
///
/// ```compile_fail,E0080
/// use paceline::{InlineKeyedBuckets, Quota, Rate, sim::Sim};
///
/// InlineKeyedBuckets::<u8, _, 0>::new(|_| Quota::new(Rate::per_second(1), 3), Sim::new().clock());
/// ```
pub type InlineKeyedBuckets<K, C, const N: usize, L = DefaultLock> = KeyedLimiter<InlineKeys<K, N, L>, C>;

/// The [`KeyTable`] of [`InlineKeyedBuckets`].
pub struct InlineKeys<K, const N: usize, L> {
    quota: fn(&K) -> Quota,
    /// The key of each slot that has had one, and the latest time seen.
    keys: Locked<L, (heapless::Vec<K, N>, u64)>,
    slots: [Slot<L>; N],
}

impl<K: Eq + Clone, C: Clock, const N: usize> InlineKeyedBuckets<K, C, N> {
    const_fn! {
        /// Buckets whose rate and burst `quota` chooses by key. They can live in a `static`.
        pub const fn new(quota: fn(&K) -> Quota, clock: C) -> Self {
            Self::with_lock(quota, clock)
        }
    }
}

impl<K: Eq + Clone, C: Clock, const N: usize, L: Lock> InlineKeyedBuckets<K, C, N, L> {
    const_fn! {
        /// As `new`, behind the [`Lock`] that the type names.
        pub const fn with_lock(quota: fn(&K) -> Quota, clock: C) -> Self {
            const { assert!(N > 0, "N is 0: make room for at least 1 key") };
            #[cfg(not(paceline_loom))]
            let slots = [const { Slot::new() }; N];
            #[cfg(paceline_loom)]
            let slots = core::array::from_fn(|_| Slot::new());
            Self { table: InlineKeys { quota, keys: Locked::new((heapless::Vec::new(), 0)), slots }, clock }
        }
    }
}

impl<K: Eq + Clone, const N: usize, L: Lock> KeyTable for InlineKeys<K, N, L> {
    type Key = K;
    type Lock = L;

    fn quota(&self, key: &K) -> Quota {
        (self.quota)(key)
    }

    fn admit(&self, key: &K, call: Call, clock: &impl Clock) -> Admission<'_, L> {
        self.keys.with(|(keys, last), _| {
            if let Some((_, slot)) = keys.iter().zip(&self.slots).find(|(known, _)| *known == key) {
                return Ok(Some(slot.lease()));
            }
            let slot = if let Some(unused) = self.slots.get(keys.len()) {
                keys.extend([key.clone()]);
                unused
            } else {
                let idle = keys.iter_mut().zip(&self.slots).find(|(_, slot)| slot.busy_until(clock).is_none());
                let (old_key, slot) = idle.ok_or(KeyedError::TooManyKeys { max_keys: N })?;
                old_key.clone_from(key);
                slot
            };
            *last = slot.last_seen(clock).max(*last);
            slot.assign(call.quota.bucket(Refill::DONE, *last), clock);
            Ok(Some(slot.lease()))
        })
    }

    fn keys(&self) -> usize {
        self.keys.with(|(keys, _), _| keys.len())
    }
}

debug_by_name!([K, const N: usize, L] InlineKeys<K, N, L>);
