//! Any number that the types allow, far beyond what the ledgers can hold. Nothing may panic, and closing frees everyone.

use std::time::Duration;

use paceline::{InlineKeyedBuckets, InlineWindow, KeyedBuckets, MultiLimiter, Rate, Rule, StrictWindow, TokenBucket};

use super::clock::HandClock;
use super::subject::{Change, Keyed, Request, Subject, quota};
use crate::dice::{Dice, trace};
use crate::probe::Probe;

fn any_rate(dice: &mut Dice) -> Rate {
    Rate::new(dice.positive(u64::MAX), Duration::from_nanos(dice.positive(u64::MAX)))
}

pub fn check_extremes(dice: &mut Dice) {
    let clock = &HandClock::new(0, dice.wide(u64::MAX));
    let keys = &[0, 1, 2].map(|id| (id, any_rate(dice), dice.positive(u64::MAX)));
    let (_, rate, burst) = keys[0];
    let subject: Box<dyn Subject> = match dice.pick(0..=5u8) {
        0 => Box::new(TokenBucket::new(rate, burst, clock)),
        1 => Box::new(StrictWindow::new(rate, clock)),
        2 => Box::new(InlineWindow::<_, 3>::new(rate, clock)),
        3 => Box::new(MultiLimiter::new([Rule::bucket(rate, burst), Rule::window(keys[1].1)], clock)),
        4 => Box::new(Keyed(InlineKeyedBuckets::<_, _, 2>::new(quota, clock), keys)),
        _ => Box::new(Keyed(KeyedBuckets::new(2, quota, clock), keys)),
    };
    trace((clock.tick, keys));
    let (mut waiters, mut answers) = (Vec::new(), Vec::new());
    while dice.has_more() {
        let (number, cost) = (dice.wide(u64::MAX), [rate.tokens(), burst].map(|most| dice.wide(most)));
        let request =
            Request { line: dice.below(3), cost, holds: dice.one_in(2), longest: dice.one_in(2).then_some(number) };
        let step = dice.pick(0..=12u8);
        trace((step, number, request));
        match step {
            0..=2 => waiters.push(Probe::new(subject.acquire(request))),
            3..=4 => answers.push(subject.try_acquire(request)),
            5 if !waiters.is_empty() => drop(waiters.remove(dice.below(waiters.len()))),
            6 if !answers.is_empty() => drop(answers.remove(dice.below(answers.len()))),
            7..=8 => clock.set(number),
            9 => drop(subject.gauges()),
            _ => {
                let (tokens, rate) = ([number; 2], Change::Rate(any_rate(dice)));
                let (burst, pause) = (Change::Burst(number.max(1)), Change::PauseUntil(number));
                subject.change(dice.among(&[
                    Change::Refund(tokens),
                    Change::Charge(tokens),
                    Change::Drain,
                    rate,
                    burst,
                    pause,
                ]));
            }
        }
        waiters.retain_mut(|waiter| waiter.poll_again().map(|answer| answers.push(answer)).is_pending());
    }
    if subject.change(Change::Close) {
        assert!(waiters.iter_mut().all(|waiter| waiter.wakes() > 0 && waiter.poll().is_ready()));
    }
}
