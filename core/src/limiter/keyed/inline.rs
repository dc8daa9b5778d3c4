//! Keys in a fixed array, each with a gate for when it needs one.

use super::limiter::{Admission, Call};
use super::quota::Refill;
use super::slot::Slot;
use super::{KeyTable, KeyedError, KeyedLimiter, Quota};
use crate::debug::debug_by_name;
use crate::limiter::meter::reading;
use crate::sync::const_fn;
use crate::wait::Locked;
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
    /// An entry for each slot that has had a key, and the latest time seen, which stands in for any earlier reading.
    keys: Locked<L, (heapless::Vec<Entry<K>, N>, u64)>,
    slots: [Slot<L>; N],
}

struct Entry<K> {
    key: K,
    /// `None` while the slot has it.
    balance: Option<Refill>,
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

    #[inline]
    fn admit(&self, key: &K, call: &Call, clock: &impl Clock) -> Admission<'_, L> {
        self.keys.with(|(entries, now)| {
            *now = reading(clock).max(*now);
            let known = entries.iter().position(|entry| entry.key == *key);
            if let Some(balance) = known.and_then(|index| entries[index].balance.as_mut())
                && let Some(answer) = call.answer_briefly(*balance, *now)
            {
                *balance = answer?;
                return Ok(None);
            }
            let index = known.map_or_else(|| self.add(entries, key, now, clock), Ok)?;
            serve(&mut entries[index].balance, &self.slots[index], call, now, clock)
        })
    }

    fn keys(&self) -> usize {
        self.keys.with(|(keys, _)| keys.len())
    }
}

impl<K: Clone, const N: usize, L: Lock> InlineKeys<K, N, L> {
    /// Gives a new key an unused place or an idle key's.
    #[inline(never)]
    fn add(
        &self,
        entries: &mut heapless::Vec<Entry<K>, N>,
        key: &K,
        now: &mut u64,
        clock: &impl Clock,
    ) -> Result<usize, KeyedError> {
        let new = || Entry { key: key.clone(), balance: Some(Refill::DONE) };
        if !entries.is_full() {
            entries.extend([new()]);
            return Ok(entries.len() - 1);
        }
        let idle = entries.iter().zip(&self.slots).position(|(entry, slot)| match entry.balance {
            Some(refill) => refill.full_at <= *now,
            None => slot.busy_until(clock).is_none(),
        });
        let index = idle.ok_or(KeyedError::TooManyKeys { max_keys: N })?;
        // A key that comes back must not start earlier than it was found idle.
        *now = reading(clock).max(*now);
        entries[index] = new();
        Ok(index)
    }
}

/// Answers from the key's balance if that is possible, and otherwise lends its gate.
#[inline(never)]
fn serve<'a, L: Lock>(
    balance: &mut Option<Refill>,
    slot: &'a Slot<L>,
    call: &Call,
    now: &mut u64,
    clock: &impl Clock,
) -> Admission<'a, L> {
    let Some(refill) = balance.or_else(|| slot.hand_back(now, clock)) else { return Ok(Some(slot.lease())) };
    if let Some((refill, answer)) = call.answer(refill, *now).filter(|(refill, _)| refill.is_exact()) {
        *balance = Some(refill);
        return answer.map(|()| None);
    }
    slot.assign(call.quota.bucket(refill, *now), clock);
    *balance = None;
    Ok(Some(slot.lease()))
}

debug_by_name!([K, const N: usize, L] InlineKeys<K, N, L>);
