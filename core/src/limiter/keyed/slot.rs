//! A gate that is lent to one key at a time.

use super::Quota;
use super::quota::Refill;
use crate::limiter::gate::Gate;
use crate::limiter::meter::reading;
use crate::sync::const_fn;
use crate::wait::Locked;
use crate::{BucketState, Clock, Lock};

pub(super) struct Slot<L> {
    gate: Gate<BucketState, L>,
    /// The leases that are out. It rises only under the lock of the table that maps a key to this slot.
    leases: Locked<L, usize>,
}

impl<L: Lock> Slot<L> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self { gate: Gate::new(BucketState::full((1, 1), 1)), leases: Locked::new(0) }
        }
    }

    /// Starts this idle slot afresh for a key.
    pub(super) fn assign(&self, bucket: BucketState, clock: &impl Clock) {
        self.gate.adjust(clock, |line, _| line.meter = bucket);
    }

    /// Gives the key's balance back to its table and moves the table's `now` on, if nobody uses this slot.
    ///
    /// It keeps a balance that has headroom, and any while the clock is behind what the table or the slot has seen.
    pub(super) fn hand_back(&self, now: &mut u64, clock: &impl Clock) -> Option<Refill> {
        if self.is_leased() {
            return None;
        }
        let (refill, seen) =
            self.gate.peek(clock, |bucket| (bucket.headroom == 0).then(|| (Refill::of(bucket), bucket.last)))?;
        (refill.is_exact() && (*now..=reading(clock)).contains(&seen)).then(|| *now = seen)?;
        Some(refill)
    }

    pub(super) fn lease(&self) -> Lease<'_, L> {
        self.leases.with(|leases| *leases += 1);
        Lease(self)
    }

    /// `None` if this slot is idle, and otherwise a time before which it will not be.
    pub(super) fn busy_until(&self, clock: &impl Clock) -> Option<u64> {
        // In this order, since the holder of a lease may take tokens until it gives the lease back.
        let leased = self.is_leased();
        let refill = self.gate.peek(clock, Refill::of);
        // By the clock, not by what the slot has seen: a key must not come back earlier than it was found idle.
        (leased || refill.full_at > reading(clock)).then_some(refill.full_at)
    }

    fn is_leased(&self) -> bool {
        self.leases.with(|leases| *leases > 0)
    }
}

/// Keeps a slot with its key.
pub struct Lease<'a, L: Lock>(&'a Slot<L>);

impl<'a, L: Lock> Lease<'a, L> {
    /// The key's gate, brought in line with its present quota.
    pub(super) fn gate(&self, quota: Quota, clock: &impl Clock) -> &'a Gate<BucketState, L> {
        self.0.gate.adjust(clock, |line, _| {
            if !quota.is_of(&line.meter) {
                line.meter = quota.bucket(Refill::of(&line.meter), line.meter.last);
                line.hasten(u64::MAX);
            }
        });
        &self.0.gate
    }
}

impl<L: Lock> Drop for Lease<'_, L> {
    fn drop(&mut self) {
        self.0.leases.with(|leases| *leases -= 1);
    }
}

crate::debug::debug_by_name!([L: Lock] Lease<'_, L>);
