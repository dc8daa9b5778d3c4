//! What both forms of keyed buckets can do.

use core::fmt;
use core::time::Duration;

use super::quota::Refill;
use super::slot::Lease;
use super::{AcquireKeyed, KeyedError, Quota};
use crate::debug::debug_by_name;
use crate::limiter::meter::{Meter, at_most, not_yet};
use crate::time::nanos;
use crate::{Clock, Limiter, Lock, TryAcquireError, YieldError};

/// Where a [`KeyedLimiter`] keeps its keys: on the heap or inline. Other crates cannot implement it.
pub trait KeyTable {
    /// What callers are told apart by.
    type Key: ?Sized;

    #[doc(hidden)]
    type Lock: Lock;

    #[doc(hidden)]
    fn quota(&self, key: &Self::Key) -> Quota;

    /// Finds or adds `key`. Either answers the call, where `Ok(None)` is a grant, or lends the key's gate to answer it.
    #[doc(hidden)]
    fn admit(&self, key: &Self::Key, call: &Call, clock: &impl Clock) -> Admission<'_, Self::Lock>;

    #[doc(hidden)]
    fn keys(&self) -> usize;
}

pub(super) type Admission<'a, L> = Result<Option<Lease<'a, L>>, KeyedError>;

/// A request for a cost that fits its quota.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub(super) quota: Quota,
    pub(super) cost: u64,
    /// The nanoseconds that the caller will wait.
    pub(super) longest: u64,
}

impl Call {
    #[inline]
    pub(super) fn new(quota: Quota, cost: u64, longest: u64) -> Result<Self, TryAcquireError> {
        at_most(quota.burst, cost)?;
        Ok(Self { quota, cost, longest })
    }

    /// [`answer`](Self::answer) in its common cases, or `None` to leave it to that.
    #[inline]
    pub(super) fn answer_briefly(&self, refill: Refill, now: u64) -> Option<Result<Refill, KeyedError>> {
        match self.quota.take(self.cost, refill, now)? {
            Ok(refill) => Some(Ok(refill)),
            Err(wait) => {
                let turn = now.saturating_add(wait);
                (turn - now > self.longest).then(|| Err(not_yet(now, turn).into()))
            }
        }
    }

    /// Answers from the balance of a key that has no waiters, and gives the new balance. `None` if the caller waits.
    pub(super) fn answer(&self, refill: Refill, now: u64) -> Option<(Refill, Result<(), KeyedError>)> {
        let mut bucket = self.quota.bucket(refill, now);
        let turn = bucket.turn(now, 0, self.cost);
        if turn == now {
            bucket.take(self.cost);
        } else if turn - now <= self.longest {
            return None;
        }
        Some((Refill::of(&bucket), if turn == now { Ok(()) } else { Err(not_yet(now, turn).into()) }))
    }
}

/// A token bucket for each key. Build one as `KeyedBuckets` or [`InlineKeyedBuckets`](super::InlineKeyedBuckets).
///
/// A new key starts full, and each key has its own line of waiters. A key is forgotten only when its bucket is full
/// again and nobody waits, so it gains nothing by that. While the most keys allowed are all in use, a new key is
/// refused with [`KeyedError::TooManyKeys`].
///
/// The quota is looked up on every call. When it changes, the key's bucket is full when it would have been, or sooner
/// if the new quota fills an empty bucket sooner.
pub struct KeyedLimiter<T, C> {
    pub(super) table: T,
    pub(super) clock: C,
}

impl<T: KeyTable, C: Clock> KeyedLimiter<T, C> {
    /// Takes `cost` tokens from the bucket of `key`, if they are free and nobody is waiting for them.
    #[inline]
    pub fn try_acquire(&self, key: &T::Key, cost: u64) -> Result<(), KeyedError> {
        let call = &Call::new(self.table.quota(key), cost, 0)?;
        match self.table.admit(key, call, &self.clock)? {
            None => Ok(()),
            Some(lease) => self.try_at_gate(&lease, call),
        }
    }

    #[inline(never)]
    fn try_at_gate(&self, lease: &Lease<'_, T::Lock>, call: &Call) -> Result<(), KeyedError> {
        Ok(lease.gate(call.quota, &self.clock).try_acquire(call.cost, false, &self.clock)?)
    }

    /// Waits until the bucket of `key` has `cost` tokens, and takes them. It does not wait for room for a new key.
    #[inline]
    pub fn acquire<'a>(&'a self, key: &'a T::Key, cost: u64) -> AcquireKeyed<'a, T, C> {
        AcquireKeyed::new(self, key, cost, u64::MAX)
    }

    /// As [`acquire`](Self::acquire), but refuses at once if the wait would be more than `longest`.
    pub fn acquire_within<'a>(&'a self, key: &'a T::Key, cost: u64, longest: Duration) -> AcquireKeyed<'a, T, C> {
        AcquireKeyed::new(self, key, cost, nanos(longest))
    }

    /// The bucket of `key` as a [`Limiter`], for `rate_limit` and retry.
    pub fn for_key<'a>(&'a self, key: &'a T::Key) -> ForKey<'a, T, C> {
        ForKey { limiter: self, key }
    }

    /// How many keys are stored, counting idle ones that have yet to be forgotten.
    pub fn keys(&self) -> usize {
        self.table.keys()
    }
}

impl<T: KeyTable, C: Clock> fmt::Debug for KeyedLimiter<T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyedLimiter").field("keys", &self.keys()).finish_non_exhaustive()
    }
}

/// The limiter of [`KeyedLimiter::for_key`].
pub struct ForKey<'a, T: KeyTable, C> {
    limiter: &'a KeyedLimiter<T, C>,
    key: &'a T::Key,
}

impl<T: KeyTable, C: Clock> Limiter for ForKey<'_, T, C> {
    type Error = KeyedError;
    type OnRefusal = YieldError;
    type Acquire<'a>
        = AcquireKeyed<'a, T, C>
    where
        Self: 'a;

    fn acquire(&self, cost: u64) -> Self::Acquire<'_> {
        self.limiter.acquire(self.key, cost)
    }
}

debug_by_name!([T: KeyTable, C] ForKey<'_, T, C>);
