//! Every limiter under waiters that come, go, freeze and change tasks, on a clock that ticks, stalls and steps back.

mod account;
#[cfg(test)]
mod cases;
mod clock;
mod extremes;
mod subject;
mod world;

use std::hash::{BuildHasherDefault, DefaultHasher};

use account::Account;
use clock::HandClock;
pub use extremes::check_extremes;
use paceline::{
    InlineKeyedBuckets, InlineWindow, KeyedBuckets, LocalLock, MultiLimiter, Rate, Rule, StrictWindow, TokenBucket,
};
use subject::{Change, Key, Keyed, Request, Subject, quota};
use world::World;

use crate::dice::{Dice, trace};
use crate::ledger::{Ledger, NEVER};

const MOST_WAITERS: usize = 12;

#[derive(Clone, Copy, Debug)]
enum Step {
    Acquire(Request),
    Try(Request),
    Poll { waiter: usize, new_task: bool },
    Cancel(usize),
    FreezeOrThaw(usize),
    FinishCall(usize),
    Change(Change),
    ReadGauges,
    Run(u64),
    Stall(u64),
    Rewind(u64),
}

/// The kinds of step that a run uses. Each mishap excuses something, so most runs do without most of them.
struct Menu {
    calls: bool,
    changes: bool,
    freezes: bool,
    stalls: bool,
    steps_back: bool,
}

impl Menu {
    fn draw(dice: &mut Dice, has_calls: bool) -> Self {
        let [calls, changes, freezes, stalls, steps_back] = [3, 2, 2, 2, 5].map(|odds| dice.one_in(odds));
        Self { calls: calls && has_calls, changes, freezes, stalls, steps_back }
    }

    fn step(&self, dice: &mut Dice, world: &World) -> Step {
        let line = dice.below(world.accounts.len());
        let Account { floor, rate, .. } = &world.accounts[line];
        let span = |dice: &mut Dice| dice.span(*rate, floor[0].most());
        let cost = |dice: &mut Dice| [0, 1].map(|at| floor.get(at).map_or(0, |ledger| dice.wide(ledger.most() + 1)));
        let request = |dice: &mut Dice| {
            let holds = self.calls && dice.one_in(2);
            Request { line, cost: cost(dice), holds, longest: (!holds && dice.one_in(4)).then(|| span(dice)) }
        };
        let (waiters, now) = (world.waiters.len(), world.clock.nanos());
        match dice.pick(0..=31u8) {
            0..=9 if waiters < MOST_WAITERS => Step::Acquire(request(dice)),
            10..=12 => Step::Try(request(dice)),
            13..=14 if waiters > 0 => Step::Poll { waiter: dice.below(waiters), new_task: dice.one_in(2) },
            15..=16 if waiters > 0 => Step::Cancel(dice.below(waiters)),
            17..=18 if waiters > 0 && self.freezes => Step::FreezeOrThaw(dice.below(waiters)),
            19..=20 if !world.calls.is_empty() => Step::FinishCall(dice.below(world.calls.len())),
            21..=22 if self.changes => Step::Change(match dice.pick(0..=31u8) {
                0..=9 => Change::Refund(cost(dice)),
                10..=15 => Change::Charge(cost(dice)),
                16..=20 => Change::PauseUntil(now + span(dice)),
                21..=22 => Change::Drain,
                23..=26 => Change::Rate(dice.rate()),
                27..=29 => Change::Burst(dice.burst(*rate)),
                30 => Change::PauseUntil(NEVER),
                _ => Change::Close,
            }),
            23 => Step::ReadGauges,
            24..=25 if self.stalls => Step::Stall(span(dice)),
            26 if self.steps_back => Step::Rewind(span(dice).min(1 << 46)),
            _ => Step::Run(span(dice)),
        }
    }
}

fn play(mut world: World, has_calls: bool, dice: &mut Dice) {
    trace(format_args!("{:?} at {}, tick {}", world.accounts, world.clock.nanos(), world.clock.tick));
    let menu = Menu::draw(dice, has_calls);
    world.steps_back = menu.steps_back;
    while dice.has_more() {
        let step = menu.step(dice, &world);
        trace(step);
        match step {
            Step::Acquire(request) => world.arrive(request),
            Step::Try(request) => world.try_acquire(request),
            Step::Poll { waiter, new_task } => drop(world.poll(waiter, new_task)),
            Step::Cancel(waiter) => world.cancel(waiter),
            Step::FreezeOrThaw(waiter) => world.waiters[waiter].frozen ^= true,
            Step::FinishCall(call) => world.finish_call(call),
            Step::Change(change) => world.change(change),
            Step::ReadGauges => world.read_gauges(),
            Step::Run(span) => world.run_for(span, dice),
            Step::Stall(span) => world.stall_until(world.clock.nanos() + span),
            Step::Rewind(span) => world.step_back(span),
        }
    }
    world.wind_down(dice);
}

fn draw_clock(dice: &mut Dice) -> HandClock {
    HandClock::new(dice.wide(1 << 62), if dice.one_in(3) { dice.among(&[2_000_000, 30_518, 10]) } else { 0 })
}

fn draw_rule(dice: &mut Dice, rate: Rate) -> (Rule, Ledger) {
    let burst = dice.burst(rate);
    if dice.one_in(2) {
        (Rule::window(rate), Ledger::window(rate))
    } else {
        (Rule::bucket(rate, burst), Ledger::bucket(rate, burst))
    }
}

pub fn check(dice: &mut Dice) {
    let (clock, rate, kind) = (&draw_clock(dice), dice.rate(), dice.pick(0..=6u8));
    let burst = dice.burst(rate);
    let (bucket, window) = (vec![Ledger::bucket(rate, burst)], vec![Ledger::window(rate)]);
    let (subject, ledgers): (Box<dyn Subject>, _) = match kind {
        0..=1 => (Box::new(TokenBucket::new(rate, burst, clock)), bucket),
        2 => (Box::new(TokenBucket::<_, LocalLock>::with_lock(rate, burst, clock)), bucket),
        3 => (Box::new(StrictWindow::new(rate, clock)), window),
        4 => (Box::new(InlineWindow::<_, 3>::new(rate, clock)), window),
        _ => {
            let other = if dice.one_in(2) { dice.rate() } else { Rate::new(dice.burst(rate), rate.period()) };
            let [first, second] = [rate, other].map(|rate| draw_rule(dice, rate));
            (Box::new(MultiLimiter::new([first.0, second.0], clock)), vec![first.1, second.1])
        }
    };
    let mut world = World::new(&*subject, clock, vec![Account::new(rate, ledgers)]);
    world.punctual = kind != 4;
    play(world, kind > 2, dice);
}

pub fn check_keyed(dice: &mut Dice) {
    let clock = &draw_clock(dice);
    let tiers = [(); 2].map(|()| dice.rate()).map(|rate| (rate, dice.burst(rate)));
    let count = if dice.one_in(4) { 24 } else { dice.pick(1..=5) };
    let keys: &Vec<Key> = &(0..count).map(|id| (id, tiers[id % 3 / 2].0, tiers[id % 3 / 2].1)).collect();
    let subject: Box<dyn Subject> = if dice.one_in(3) {
        Box::new(Keyed(InlineKeyedBuckets::<_, _, 3>::new(quota, clock), keys))
    } else {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        Box::new(Keyed(KeyedBuckets::with_hasher(dice.pick(1..=count), quota, clock, hasher), keys))
    };
    let accounts = keys.iter().map(|&(_, rate, burst)| Account::new(rate, vec![Ledger::bucket(rate, burst)]));
    play(World::new(&*subject, clock, accounts.collect()), false, dice);
}
