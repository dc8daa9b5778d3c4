//! What one line of waiters may be granted, and what it must be.

use paceline::{Rate, TryAcquireError};

use super::subject::{Change, Cost, Request};
use crate::ledger::{Ledger, NEVER};

/// The ledgers follow real time, which goes on when the clock steps back. With exact timers the two sets are equal.
#[derive(Clone, Debug)]
pub struct Account {
    /// For each limit, what may be granted, with the clock's slack.
    pub ceiling: Vec<Ledger>,
    /// For each limit, what must be granted.
    pub floor: Vec<Ledger>,
    /// The first limit's rate, which sets the scale of the steps in time.
    pub rate: Rate,
    pub paused_until: u64,
    pub closed: bool,
    /// Until when someone waited, if anyone has.
    pub waited_until: Option<u64>,
    /// Whether the slack counts: from a wait until the limiter is next left alone for longer than the slack.
    pub has_slack: bool,
}

impl Account {
    pub fn new(rate: Rate, ledgers: Vec<Ledger>) -> Self {
        Self {
            ceiling: ledgers.clone(),
            floor: ledgers,
            rate,
            paused_until: 0,
            closed: false,
            waited_until: None,
            has_slack: false,
        }
    }

    pub fn refusal(&self, cost: Cost) -> Option<TryAcquireError> {
        let too_large = self.floor.iter().map(Ledger::most).zip(cost).find(|(most, asked)| asked > most);
        let too_large = too_large.map(|(most, asked)| TryAcquireError::TooLarge { asked, most });
        self.closed.then_some(TryAcquireError::Closed).or(too_large)
    }

    /// The earliest that `cost` may be granted.
    pub fn earliest(&self, now: u64, cost: Cost) -> u64 {
        now.saturating_add(wait_for(&self.ceiling, cost)).max(self.paused_until)
    }

    /// The turn of each of `requests`, if they are served in order and without delay.
    pub fn turns(&self, mut now: u64, requests: impl Iterator<Item = Request>) -> impl Iterator<Item = u64> {
        let mut ledgers = self.floor.clone();
        requests.map(move |request| {
            let turn = now.saturating_add(wait_for(&ledgers, request.cost)).max(self.paused_until);
            for (ledger, cost) in ledgers.iter_mut().zip(request.cost).filter(|_| turn != NEVER) {
                ledger.pass(turn - now, 0);
                ledger.take(cost, request.holds);
            }
            now = turn;
            turn
        })
    }

    /// Whether forgetting this line would change nothing.
    pub fn is_full(&self) -> bool {
        self.floor.iter().all(|ledger| ledger.available() == ledger.most())
    }

    pub fn pass(&mut self, span: u64, slack: u64) {
        let slack = if self.has_slack { slack } else { 0 };
        self.ceiling.iter_mut().for_each(|ledger| ledger.pass(span, slack));
        self.floor.iter_mut().for_each(|ledger| ledger.pass(span, 0));
    }

    pub fn book(&mut self, cost: Cost, entry: impl Fn(&mut Ledger, u64)) {
        for ledgers in [&mut self.ceiling, &mut self.floor] {
            ledgers.iter_mut().zip(cost).for_each(|(ledger, cost)| entry(ledger, cost));
        }
    }

    pub fn change(&mut self, change: Change) {
        match change {
            Change::Refund(tokens) => self.book(tokens, Ledger::refund),
            Change::Charge(tokens) => self.book(tokens, |ledger, tokens| ledger.take(tokens, false)),
            Change::PauseUntil(end) => self.paused_until = self.paused_until.max(end),
            Change::Close => self.closed = true,
            Change::Drain => self.book([0; 2], |ledger, _| ledger.as_bucket().drain()),
            Change::Burst(burst) => self.book([burst; 2], |ledger, burst| ledger.as_bucket().set_burst(burst)),
            Change::Rate(rate) => {
                self.rate = rate;
                self.book([0; 2], |ledger, _| ledger.as_bucket().set_rate(rate));
            }
        }
    }
}

fn wait_for(ledgers: &[Ledger], cost: Cost) -> u64 {
    ledgers.iter().zip(cost).map(|(ledger, cost)| ledger.wait_for(cost)).max().unwrap_or(0)
}
