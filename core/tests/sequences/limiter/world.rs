//! An executor for the waiters of one limiter, which judges every answer and every wait.

use std::fmt::Debug;
use std::task::Poll;

use futures_util::future::LocalBoxFuture;
use paceline::{KeyedError, TryAcquireError};

use super::account::Account;
use super::clock::HandClock;
use super::subject::{Answer, Change, Cost, Request, Subject};
use crate::dice::{Dice, trace};
use crate::ledger::{Ledger, NEVER};
use crate::probe::Probe;

/// More polls than this in one run, for each waiter, are a busy loop.
const MOST_POLLS: usize = 200;

/// How long a key may count as in use after its last waiter has left.
const LINGER: u64 = 1_000_000;

pub struct Waiter<'a> {
    probe: Probe<LocalBoxFuture<'a, Answer<'a>>>,
    request: Request,
    /// The latest turn that it accepts.
    deadline: u64,
    /// Its owner does not poll it.
    pub frozen: bool,
    /// Time has moved on while it was woken and not polled, so it may have lost its place.
    neglected: bool,
    /// It has been polled since, so it may stand further back.
    rejoined: bool,
    /// When it must have been served, in the present run.
    due: u64,
}

pub struct World<'a> {
    subject: &'a dyn Subject,
    pub clock: &'a HandClock,
    pub accounts: Vec<Account>,
    /// In order of arrival.
    pub waiters: Vec<Waiter<'a>>,
    pub calls: Vec<(Cost, Box<dyn Debug + 'a>)>,
    /// Whether the limiter must grant as early as it can. A small inline window need not, nor any after a step back.
    pub punctual: bool,
    /// Whether a turn may have been brought forward since nobody waited.
    hastened: bool,
    /// Whether the rate changed after a step back, so that the tokens lost by it may take any time to make up.
    adrift: bool,
    /// Whether the clock may yet step back, which would hide from the limiter how long it was left alone.
    pub steps_back: bool,
}

impl<'a> World<'a> {
    pub fn new(subject: &'a dyn Subject, clock: &'a HandClock, accounts: Vec<Account>) -> Self {
        Self {
            subject,
            clock,
            accounts,
            waiters: Vec::new(),
            calls: Vec::new(),
            punctual: true,
            hastened: false,
            adrift: false,
            steps_back: false,
        }
    }

    pub fn arrive(&mut self, request: Request) {
        let deadline = self.clock.nanos().saturating_add(request.longest.unwrap_or(NEVER));
        let probe = Probe::new(self.subject.acquire(request));
        self.hastened &= !self.waiters.is_empty();
        self.waiters.push(Waiter {
            probe,
            request,
            deadline,
            frozen: false,
            neglected: false,
            rejoined: false,
            due: NEVER,
        });
        let pending = self.poll(self.waiters.len() - 1, false);
        assert!(!pending || self.accounts[request.line].refusal(request.cost).is_none(), "not refused at once");
    }

    pub fn try_acquire(&mut self, request: Request) {
        let answer = self.subject.try_acquire(request);
        self.judge(request, self.waiters.len(), self.clock.nanos(), false, answer);
    }

    /// Tells whether the waiter is still pending.
    pub fn poll(&mut self, at: usize, new_task: bool) -> bool {
        let probe = &mut self.waiters[at].probe;
        let poll = if new_task { probe.poll_afresh() } else { probe.poll_again() };
        trace(format_args!("  at {} waiter {at} is {poll:?}", self.clock.nanos()));
        self.hastened |= self.waiters[at].neglected || matches!(poll, Poll::Ready(Err(_)));
        self.waiters[at].rejoined = self.waiters[at].neglected;
        let Poll::Ready(answer) = poll else { return true };
        let Waiter { request, deadline, neglected, .. } = self.waiters.remove(at);
        self.judge(request, at, deadline, neglected, answer);
        false
    }

    pub fn cancel(&mut self, at: usize) {
        self.waiters.remove(at);
        self.hastened = true;
    }

    pub fn finish_call(&mut self, at: usize) {
        self.accounts[0].book(self.calls.remove(at).0, Ledger::release);
    }

    pub fn change(&mut self, change: Change) {
        if self.subject.change(change) {
            self.accounts[0].change(change);
            self.adrift |= !self.punctual && matches!(change, Change::Rate(_));
            self.hastened |= matches!(change, Change::Refund(_) | Change::Rate(_) | Change::Burst(_));
        }
    }

    pub fn read_gauges(&self) {
        let Some((available, waiting)) = self.subject.gauges() else { return };
        let Account { ceiling, floor, closed, .. } = &self.accounts[0];
        for ((available, ceiling), floor) in available.into_iter().zip(ceiling).zip(floor) {
            let least = if self.punctual { floor.available() } else { 0 };
            assert!((least..=ceiling.available()).contains(&available), "{available} are available of {floor:?}");
        }
        let placed = self.waiters.iter().filter(|waiter| !waiter.neglected && !closed).count();
        assert!((placed..=self.waiters.len()).contains(&waiting), "{waiting} are said to wait");
    }

    /// Moves time on, and polls nobody.
    pub fn stall_until(&mut self, end: u64) {
        let span = end - self.clock.nanos();
        let left_alone =
            end.saturating_sub(self.clock.last_reading()) > self.clock.tick && self.punctual && !self.steps_back;
        for waiter in &mut self.waiters {
            waiter.neglected |= span > 0 && waiter.probe.wakes() > 0;
        }
        for line in 0..self.accounts.len() {
            let waits = self.line(line).next().is_some();
            let account = &mut self.accounts[line];
            account.waited_until = waits.then_some(end).or(account.waited_until);
            account.has_slack = waits || (account.has_slack && !left_alone);
            account.pass(span, self.clock.tick);
        }
        self.clock.set(end);
    }

    pub fn step_back(&mut self, span: u64) {
        self.clock.set(self.clock.nanos().saturating_sub(span));
        self.punctual = false;
    }

    /// Moves time on as an executor does: whoever is woken and not frozen is polled, in any order.
    pub fn run_for(&mut self, span: u64, dice: &mut Dice) {
        let end = self.clock.nanos() + span;
        self.set_dues();
        for _ in 0..MOST_POLLS * (self.waiters.len() + 1) {
            let is_woken = |&at: &usize| !self.waiters[at].frozen && self.waiters[at].probe.wakes() > 0;
            let woken = Vec::from_iter((0..self.waiters.len()).filter(is_woken));
            if !woken.is_empty() {
                self.poll(dice.among(&woken), false);
            } else if self.clock.nanos() < end {
                let next = self.clock.next_firing().min(end);
                self.check_sleep_until(next);
                self.stall_until(next);
            } else {
                return;
            }
        }
        // Nothing tells when a call will finish, so waiters behind one look once a period.
        assert!(!self.calls.is_empty(), "the waiters are in a busy loop");
    }

    /// Thaws everyone, and sees that all are served whose turn is within a year.
    pub fn wind_down(&mut self, dice: &mut Dice) {
        self.waiters.iter_mut().for_each(|waiter| waiter.frozen = false);
        loop {
            (0..self.calls.len()).for_each(|_| self.finish_call(0));
            let now = self.clock.nanos();
            let is_soon = |line| self.turns(line, self.waiters.len(), None).all(|turn| turn - now < 1 << 55);
            let soon = Vec::from_iter((0..self.accounts.len()).filter(|&line| !self.adrift && is_soon(line)));
            self.run_for(1 << 57, dice);
            if self.calls.is_empty() {
                return assert!(soon.iter().all(|&line| self.line(line).next().is_none()), "a waiter is stranded");
            }
        }
    }

    fn line(&self, line: usize) -> impl Iterator<Item = &Waiter<'a>> {
        self.waiters.iter().filter(move |waiter| waiter.request.line == line)
    }

    /// The turns of those in `line` among the first `count` waiters, and then that of `last`.
    fn turns(&self, line: usize, count: usize, last: Option<Request>) -> impl Iterator<Item = u64> {
        let ahead = self.waiters[..count].iter().map(|waiter| waiter.request).filter(move |ahead| ahead.line == line);
        self.accounts[line].turns(self.clock.nanos(), ahead.chain(last))
    }

    /// The time that it may take to find that a waiter is frozen, for each waiter.
    fn leeway(&self) -> u64 {
        4 * self.clock.tick.max(1) * (self.waiters.len() as u64 + 1)
    }

    /// Whether the waiters are known to stand in order of arrival, each with a cost that fits.
    fn is_orderly(&self, line: usize, keeps_order: impl Fn(&Waiter) -> bool) -> bool {
        let fits = |waiter: &Waiter| self.accounts[line].refusal(waiter.request.cost).is_none();
        self.punctual && self.line(line).all(|waiter| fits(waiter) && keeps_order(waiter))
    }

    /// A frozen waiter delays the others by its own share at most.
    fn set_dues(&mut self) {
        for line in 0..self.accounts.len() {
            let known = self.is_orderly(line, |waiter| !waiter.neglected || (waiter.frozen && !waiter.rejoined));
            let (turns, leeway) = (self.latest_turns(line), self.leeway());
            for (waiter, turn) in self.waiters.iter_mut().filter(|waiter| waiter.request.line == line).zip(turns) {
                waiter.due = if known { turn } else { NEVER }.min(waiter.deadline.max(self.clock.nanos()));
                waiter.due = waiter.due.saturating_add(leeway);
            }
        }
    }

    /// The turns in `line`. Once they have come forward, each frozen waiter may add its share to those behind it.
    fn latest_turns(&self, line: usize) -> Vec<u64> {
        let shares = |waiter: &Waiter| if self.hastened && waiter.frozen { 2 } else { 1 };
        let requests = self.line(line).flat_map(|waiter| std::iter::repeat_n(waiter.request, shares(waiter)));
        let mut turns = self.accounts[line].turns(self.clock.nanos(), requests);
        self.line(line).filter_map(|waiter| turns.nth(shares(waiter) - 1)).collect()
    }

    /// Sees that nobody should be served before `next`, when nobody is woken.
    fn check_sleep_until(&self, next: u64) {
        for (line, account) in self.accounts.iter().enumerate() {
            for (place, waiter) in self.line(line).enumerate().filter(|(_, waiter)| !waiter.frozen) {
                assert!(!account.closed, "closing left waiter {place} asleep");
                assert!(!self.punctual || next <= waiter.due, "waiter {place} sleeps past {} to {next}", waiter.due);
            }
            let Some(first) = self.line(line).next() else { continue };
            if !first.frozen && self.line(line).all(|waiter| !waiter.neglected) {
                assert_eq!(account.refusal(first.request.cost), None, "the first waiter is not refused");
                let turn = self.turns(line, 0, Some(first.request)).fold(0, u64::max);
                assert!(!self.punctual || next <= self.clock.round_up(turn), "the first sleeps past {turn} to {next}");
            }
        }
    }

    /// Judges the answer to a request that came after the first `ahead` waiters.
    fn judge(&mut self, request: Request, ahead: usize, deadline: u64, neglected: bool, answer: Answer<'a>) {
        trace(format_args!("  answer {answer:?}"));
        let Request { line, cost, holds, .. } = request;
        let (now, account) = (self.clock.nanos(), &self.accounts[line]);
        match answer {
            Ok(call) => {
                assert_eq!(account.refusal(cost), None, "granted");
                assert_eq!(account.earliest(now, cost), now, "granted early from {account:?}");
                let passed = self.waiters[..ahead].iter().any(|other| other.request.line == line && !other.neglected);
                assert!(!passed || neglected, "granted ahead of an earlier waiter");
                self.accounts[line].book(cost, |ledger, cost| ledger.take(cost, holds));
                self.calls.extend(call.map(|call| (cost, call)));
            }
            Err(KeyedError::Bucket(TryAcquireError::NotYet(wait))) => {
                assert_eq!(account.refusal(cost), None, "told to wait");
                let told = now.saturating_add(wait.as_nanos().try_into().unwrap_or(NEVER));
                assert!(told > deadline.max(now), "refused for a wait that it accepts");
                let earliest = account.earliest(now, cost);
                assert!(told >= earliest || !self.calls.is_empty(), "told {told}, before {earliest}");
                if !neglected && self.is_orderly(line, |waiter| !waiter.neglected) {
                    let queues = self.line(line).next().is_some();
                    let soonest = if queues { now + self.clock.tick.max(1) } else { now };
                    let turn = self.turns(line, ahead, Some(request)).fold(soonest, u64::max);
                    assert!(told <= turn, "told {told}, after {turn}");
                }
            }
            Err(KeyedError::Bucket(error)) => assert_eq!(Some(error), account.refusal(cost)),
            Err(KeyedError::TooManyKeys { max_keys }) => {
                let waited = |line: usize| self.accounts[line].waited_until.is_some_and(|end| now < end + LINGER);
                let in_use =
                    |&line: &usize| !self.accounts[line].is_full() || self.line(line).next().is_some() || waited(line);
                let others = (0..self.accounts.len()).filter(|&other| other != line).filter(in_use).count();
                assert!(others >= max_keys || !self.punctual, "refused with {others} of {max_keys} keys in use");
                assert!(self.line(line).next().is_none(), "a key with waiters was forgotten");
            }
        }
    }
}
