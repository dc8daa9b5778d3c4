//! The simulator's pending timers, earliest first, and oldest first among equals.

use alloc::collections::BinaryHeap;
use core::cmp::Reverse;
use core::task::Waker;

use slab::Slab;

use crate::Instant;

/// Names one timer. Keys are used again, serials never.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TimerId {
    serial: u64,
    key: usize,
}

#[derive(Debug, Default)]
pub(super) struct Timers {
    /// Also holds cancelled timers, until they come to the top or outnumber the live ones.
    queue: BinaryHeap<Reverse<(Instant, TimerId)>>,
    live: Slab<(u64, Waker)>,
    serial: u64,
}

impl Timers {
    pub fn insert(&mut self, deadline: Instant, waker: Waker) -> TimerId {
        if self.queue.len() > 2 * self.live.len() + 32 {
            self.queue.retain(|&Reverse((_, id))| is_live(&self.live, id));
        }
        self.serial += 1;
        let id = TimerId { serial: self.serial, key: self.live.insert((self.serial, waker)) };
        self.queue.push(Reverse((deadline, id)));
        id
    }

    pub fn waker_mut(&mut self, id: TimerId) -> Option<&mut Waker> {
        is_live(&self.live, id).then(|| &mut self.live[id.key].1)
    }

    pub fn remove(&mut self, id: TimerId) -> Option<Waker> {
        is_live(&self.live, id).then(|| self.live.remove(id.key).1)
    }

    pub fn next_deadline(&mut self) -> Option<Instant> {
        while let Some(&Reverse((deadline, id))) = self.queue.peek() {
            if is_live(&self.live, id) {
                return Some(deadline);
            }
            self.queue.pop();
        }
        None
    }

    pub fn pop_due(&mut self, now: Instant) -> Option<Waker> {
        self.next_deadline().filter(|&deadline| deadline <= now)?;
        let Reverse((_, id)) = self.queue.pop()?;
        self.remove(id)
    }
}

fn is_live(live: &Slab<(u64, Waker)>, id: TimerId) -> bool {
    live.get(id.key).is_some_and(|&(serial, _)| serial == id.serial)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cancelled_timers_do_not_pile_up() {
        let mut timers = Timers::default();
        timers.insert(Instant::from_nanos(1), Waker::noop().clone());
        for _ in 0..10_000 {
            let id = timers.insert(Instant::from_nanos(2), Waker::noop().clone());
            timers.remove(id);
        }
        assert!(timers.queue.len() < 40);
        assert_eq!(timers.next_deadline(), Some(Instant::from_nanos(1)));
    }
}
