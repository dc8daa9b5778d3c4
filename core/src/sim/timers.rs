//! The simulator's pending timers, earliest first, and oldest first among equals.

use alloc::collections::BTreeMap;
use alloc::collections::btree_map::Entry;
use core::task::Waker;

use smallvec::SmallVec;

use crate::Instant;

/// A timer that has its deadline to itself needs no allocation, and no cache miss when it fires.
type List = SmallVec<[Option<Waker>; 1]>;

/// For each deadline, its timers in order of arrival. A cancelled one leaves a gap, but never at the end of a list.
#[derive(Debug, Default)]
pub(super) struct Timers(BTreeMap<Instant, List>);

impl Timers {
    /// Adds a timer, and gives its place among those with the same deadline.
    pub fn insert(&mut self, deadline: Instant, waker: Waker) -> usize {
        let list = self.0.entry(deadline).or_default();
        if list.len() == 1 {
            list.reserve(15);
        }
        list.push(Some(waker));
        list.len() - 1
    }

    pub fn waker_mut(&mut self, deadline: Instant, place: usize) -> Option<&mut Waker> {
        self.0.get_mut(&deadline)?.get_mut(place)?.as_mut()
    }

    pub fn remove(&mut self, deadline: Instant, place: usize) -> Option<Waker> {
        let Entry::Occupied(mut entry) = self.0.entry(deadline) else { return None };
        let list = entry.get_mut();
        let waker = list.get_mut(place)?.take();
        while list.last().is_some_and(Option::is_none) {
            list.pop();
        }
        if list.is_empty() {
            entry.remove();
        }
        waker
    }

    /// Takes the timers with the earliest deadline, if that is by `limit`.
    pub fn pop_by(&mut self, limit: Instant) -> Option<(Instant, List)> {
        self.0.first_entry().filter(|first| *first.key() <= limit).map(|first| first.remove_entry())
    }
}
