//! The requests of this process for one key, in order of arrival.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_channel::oneshot;

use crate::AcquireError;
use crate::grant::Grant;
use crate::rule::EXACT;
use crate::script::{Demand, runs};

/// The most waiters, and the most tries, that one call speaks for. It bounds how long a script holds the server.
const BATCH: usize = 1024;

pub(crate) type Answer = Result<Decision, AcquireError>;

#[derive(Debug)]
pub(crate) enum Decision {
    Granted(Grant),
    NotYet(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Wait,
    Try,
}

#[derive(Debug)]
pub(crate) struct Request {
    pub(crate) cost: u64,
    /// How often its tokens have gone stale.
    pub(crate) misses: u32,
    pub(crate) answer: oneshot::Sender<Answer>,
}

impl Request {
    /// Wakes the requester, so no lock may be held. One that has gone needs no answer.
    pub(crate) fn answer(self, answer: Answer) {
        let _ = self.answer.send(answer);
    }
}

/// Dropping this makes the key's caller look at the line at once. That wakes it, so no lock may be held.
pub(crate) type Nudge = oneshot::Sender<()>;

/// What one call takes up.
#[derive(Debug)]
pub(crate) struct Batch {
    pub(crate) demand: Demand,
    pub(crate) tries: Vec<Request>,
    pub(crate) misses: u32,
    /// Ends when the line has changed in a way that the server should hear of.
    pub(crate) nudged: oneshot::Receiver<()>,
}

/// Requests are sorted by ticket, so one that has to ask again gets its old place back.
#[derive(Debug, Default)]
pub(crate) struct Line {
    waiting: BTreeMap<u64, Request>,
    /// The sum of the costs in `waiting`.
    wanted: u128,
    trying: BTreeMap<u64, Request>,
    nudge: Option<Nudge>,
}

impl Line {
    pub(crate) fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.trying.is_empty()
    }

    pub(crate) fn join(&mut self, ticket: u64, mode: Mode, request: Request) -> Option<Nudge> {
        match mode {
            Mode::Wait => {
                self.wanted += u128::from(request.cost);
                self.waiting.insert(ticket, request);
            }
            Mode::Try => drop(self.trying.insert(ticket, request)),
        }
        let urgent = mode == Mode::Try || self.is_first(ticket);
        self.nudge.take_if(|_| urgent)
    }

    pub(crate) fn leave(&mut self, ticket: u64) -> (Option<Request>, Option<Nudge>) {
        let was_first = self.is_first(ticket);
        let waiter = self.waiting.remove(&ticket).inspect(|request| self.wanted -= u128::from(request.cost));
        (waiter.or_else(|| self.trying.remove(&ticket)), self.nudge.take_if(|_| was_first))
    }

    fn is_first(&self, ticket: u64) -> bool {
        self.waiting.keys().next() == Some(&ticket)
    }

    /// Tries leave the line here. Waiters stay, since those who get the tokens are whoever is first when they arrive.
    pub(crate) fn next_batch(&mut self) -> Batch {
        let tries: Vec<_> = std::iter::from_fn(|| Some(self.trying.pop_first()?.1)).take(BATCH).collect();
        let front = || self.waiting.values().take(BATCH);
        let listed: u128 = front().map(|request| u128::from(request.cost)).sum();
        let demand = Demand {
            waiting: runs(front().map(|request| request.cost)),
            unlisted: (self.wanted - listed).min(EXACT.into()) as u64,
            trying: runs(tries.iter().map(|request| request.cost)),
        };
        let misses = front().take(1).chain(&tries).map(|request| request.misses).max().unwrap_or(0);
        let (nudge, nudged) = oneshot::channel();
        self.nudge = self.trying.is_empty().then_some(nudge);
        Batch { demand, tries, misses, nudged }
    }

    /// Removes the waiters at the front whom `tokens` pay for.
    pub(crate) fn serve(&mut self, mut tokens: u64) -> Vec<Request> {
        let mut served = Vec::new();
        while let Some(first) = self.waiting.first_entry().filter(|first| first.get().cost <= tokens) {
            let request = first.remove();
            tokens -= request.cost;
            self.wanted -= u128::from(request.cost);
            served.push(request);
        }
        served
    }

    pub(crate) fn refuse(self, error: &AcquireError) {
        for request in self.waiting.into_values().chain(self.trying.into_values()) {
            request.answer(Err(error.clone()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::script::Run;

    fn join(line: &mut Line, ticket: u64, mode: Mode, cost: u64) -> bool {
        line.join(ticket, mode, Request { cost, misses: 0, answer: oneshot::channel().0 }).is_some()
    }

    fn line_of(costs: impl IntoIterator<Item = u64>) -> Line {
        let mut line = Line::default();
        for (ticket, cost) in (1..).zip(costs) {
            join(&mut line, ticket, Mode::Wait, cost);
        }
        line
    }

    #[test]
    fn a_long_line_is_listed_in_part() {
        let demand = line_of([2; 1500]).next_batch().demand;
        assert_eq!(demand, Demand { waiting: vec![Run { cost: 2, count: 1024 }], unlisted: 952, trying: vec![] });
    }

    #[test]
    fn a_light_waiter_does_not_pass_a_heavy_one() {
        let mut line = line_of([1, 5, 1]);
        assert_eq!(line.serve(3).len(), 1);
        line.leave(2);
        assert_eq!(line.serve(3).len(), 1);
        assert!(line.is_empty() && line.wanted == 0);
    }

    #[test]
    fn only_a_try_or_a_change_at_the_front_causes_a_call() {
        let mut line = line_of([1, 1]);
        let _batch = line.next_batch();
        assert!(!join(&mut line, 3, Mode::Wait, 1));
        assert!(line.leave(2).1.is_none());
        assert!(line.leave(1).1.is_some());
        let _batch = line.next_batch();
        assert!(join(&mut line, 1, Mode::Wait, 1));
        let _batch = line.next_batch();
        assert!(join(&mut line, 4, Mode::Try, 1));
    }
}
