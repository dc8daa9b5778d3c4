//! The simulator's pending timers, earliest first, and oldest first among equals.

use alloc::collections::BinaryHeap;
use core::cmp::Reverse;
use core::task::Waker;

use hashbrown::HashTable;
use smallvec::SmallVec;

use crate::Instant;

/// A timer that has its deadline to itself needs no allocation, and no cache miss when it fires.
type List = SmallVec<[Option<Waker>; 1]>;

#[derive(Debug, Default)]
pub(super) struct Timers {
    /// For each deadline, its timers in order of arrival. A cancelled one leaves a gap, but never at the end of a list.
    lists: HashTable<(Instant, List)>,
    /// The deadline of every list, and those of some that were cancelled.
    deadlines: BinaryHeap<Reverse<Instant>>,
}

impl Timers {
    /// Adds a timer, and gives its place among those with the same deadline.
    #[inline]
    pub fn insert(&mut self, deadline: Instant, waker: Waker) -> usize {
        let entry = self.lists.entry(hash(deadline), is_for(deadline), |(deadline, _)| hash(*deadline));
        let (_, list) = entry.or_insert_with(|| (deadline, List::new())).into_mut();
        match list.len() {
            0 => self.deadlines.push(Reverse(deadline)),
            1 => list.reserve(15),
            _ => {}
        }
        list.push(Some(waker));
        list.len() - 1
    }

    pub fn waker_mut(&mut self, deadline: Instant, place: usize) -> Option<&mut Waker> {
        self.lists.find_mut(hash(deadline), is_for(deadline))?.1.get_mut(place)?.as_mut()
    }

    pub fn remove(&mut self, deadline: Instant, place: usize) -> Option<Waker> {
        let mut entry = self.lists.find_entry(hash(deadline), is_for(deadline)).ok()?;
        let (_, list) = entry.get_mut();
        let waker = list.get_mut(place)?.take();
        while list.last().is_some_and(Option::is_none) {
            list.pop();
        }
        if list.is_empty() {
            entry.remove();
            self.forget_cancelled();
        }
        waker
    }

    /// Takes the timers with the earliest deadline, if that is by `limit`.
    pub fn pop_by(&mut self, limit: Instant) -> Option<(Instant, List)> {
        while self.deadlines.peek()?.0 <= limit {
            let Reverse(deadline) = self.deadlines.pop()?;
            if let Ok(entry) = self.lists.find_entry(hash(deadline), is_for(deadline)) {
                return Some(entry.remove().0);
            }
        }
        None
    }

    /// Keeps cancelled deadlines from piling up. It waits until there are enough to pay for a walk of the table.
    fn forget_cancelled(&mut self) {
        if self.deadlines.len() > 2 * self.lists.num_buckets() {
            self.deadlines.clear();
            self.deadlines.extend(self.lists.iter().map(|(deadline, _)| Reverse(*deadline)));
        }
    }
}

fn is_for(deadline: Instant) -> impl Fn(&(Instant, List)) -> bool {
    move |(other, _)| *other == deadline
}

/// Deadlines are often round numbers, whose low bits are all alike.
fn hash(deadline: Instant) -> u64 {
    fastrand::Rng::with_seed(deadline.as_nanos()).u64(..)
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::{Instant, Timers, Waker};

    #[test]
    fn cancelled_deadlines_neither_pile_up_nor_fire() {
        let mut timers = Timers::default();
        let mut set = |nanos, cancel: bool| {
            let place = timers.insert(Instant::from_nanos(nanos), Waker::noop().clone());
            assert!(!cancel || timers.remove(Instant::from_nanos(nanos), place).is_some());
            assert!(timers.deadlines.len() <= 20);
        };
        set(700, false);
        set(3, false);
        (1..1_000).for_each(|nanos| set(nanos, true));
        set(999, false);
        let fired = core::iter::from_fn(|| timers.pop_by(Instant::NEVER)).map(|(at, list)| (at.as_nanos(), list.len()));
        assert_eq!(Vec::from_iter(fired), [(3, 1), (700, 1), (999, 1)]);
    }
}
