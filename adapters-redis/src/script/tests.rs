//! The scripts on a real server, but with the time passed in, so that every value is exact.

#[path = "../../tests/server/mod.rs"]
mod server;

use std::collections::BTreeMap;

use paceline::sim::Sim;
use paceline::{BucketState, Instant, Rate, StrictWindow, TryAcquireError};
use server::Node;

use super::*;

const GIVEN_TIME: &str = "local clock = tonumber(table.remove(ARGV))";

/// In the year 2160, so that the server expires nothing by itself, and times are nearly as large as they get.
const START: u64 = 6_000_000_000_000_000;
const SECOND: u64 = 1_000_000;

struct Bench {
    connection: redis::Connection,
    hashes: [String; 2],
    /// Microseconds since `START`.
    now: u64,
    serial: u64,
    hold: Duration,
    slack: Duration,
    unused: Unused,
    /// Keeps a call from the shortcut.
    has_turn: bool,
    node: Node,
}

impl Bench {
    fn new() -> Self {
        let node = Node::start();
        let mut connection = node.connect();
        let hashes = [Program::bucket(GIVEN_TIME), Program::window(GIVEN_TIME)]
            .map(|program| Script::new(&program.source).load(&mut connection).unwrap());
        let (zero, unused) = (Duration::ZERO, Unused::default());
        Self { connection, hashes, now: 0, serial: 0, hold: zero, slack: zero, unused, has_turn: false, node }
    }

    fn reset(&mut self) {
        redis::cmd("DEL").arg("k").exec(&mut self.connection).unwrap();
        self.now = 0;
    }

    fn at(&mut self, millis: u64) -> &mut Self {
        self.now = millis * 1000;
        self
    }

    /// Expires the key as the server would, and calls the script.
    fn call(&mut self, instance: &str, rule: Rule, demand: Demand) -> Reply {
        let expiry: i64 = redis::cmd("PEXPIRETIME").arg("k").query(&mut self.connection).unwrap();
        assert_ne!(expiry, -1, "the key must expire");
        if expiry < ((START + self.now) / 1000) as i64 {
            redis::cmd("DEL").arg("k").exec(&mut self.connection).unwrap();
        }
        self.serial += 1;
        let Self { serial, hold, slack, unused, has_turn, .. } = *self;
        let mut command = redis::cmd("EVALSHA");
        command.arg(&self.hashes[usize::from(rule.kind == Kind::Window)]);
        let ask = Ask { key: b"k"[..].into(), hold, has_turn, unused, demand };
        let call = Call { rule, instance, serial, slack, asks: &[&ask] };
        call.write(&mut command);
        let bytes: Vec<u8> = command.arg(START + self.now).query(&mut self.connection).unwrap();
        call.read(&bytes).unwrap().remove(0).unwrap()
    }

    /// The key's fields, and when it expires in milliseconds since `START`.
    fn stored(&mut self) -> (BTreeMap<String, String>, u64) {
        let mut both = redis::pipe();
        let (fields, expiry): (_, u64) = both.hgetall("k").pexpire_time("k").query(&mut self.connection).unwrap();
        (fields, expiry - START / 1000)
    }

    fn try_acquire(&mut self, rule: Rule, cost: u64) -> Result<(), Duration> {
        let demand = Demand { trying: vec![Run { cost, count: 1 }], ..Demand::default() };
        let (granted, wait) = self.call("f", rule, demand).tries[0];
        if granted == 1 { Ok(()) } else { Err(wait) }
    }

    /// The tokens granted, and the milliseconds until the instance's turn.
    fn wait(&mut self, instance: &str, rule: Rule, costs: &[u64]) -> (u64, u128) {
        let reply = self.call(instance, rule, Demand { waiting: runs(costs.iter().copied()), ..Demand::default() });
        (reply.tokens, reply.turn_in.unwrap_or_default().as_millis())
    }
}

fn bucket(per_second: u64, burst: u64) -> Rule {
    Rule::bucket(Rate::per_second(per_second), burst).unwrap()
}

fn window(tokens: u64, seconds: u64) -> Rule {
    Rule::window(Rate::new(tokens, Duration::from_secs(seconds))).unwrap()
}

/// Any magnitude up to `most` is as likely as any other.
fn any_size(random: &mut fastrand::Rng, most: u64) -> u64 {
    let shift = random.u32(0..=most.max(1).ilog2());
    random.u64(1..=most.max(1) >> shift)
}

/// The core's answer as the script gives it: a wait is rounded up to the server's tick.
fn in_micros(outcome: Result<(), TryAcquireError>, behind: u64) -> Result<(), Duration> {
    outcome.map_err(|error| match error {
        TryAcquireError::NotYet(wait) => Duration::from_micros(wait.as_nanos().div_ceil(1000) as u64 + behind),
        other => panic!("{other}"),
    })
}

/// How many refusals and grants have been compared.
#[derive(Debug, Default)]
struct Tally([u32; 2]);

impl Tally {
    /// Returns the wait in microseconds.
    fn compare(&mut self, bench: &mut Bench, rule: Rule, cost: u64, core: Result<(), Duration>, seed: u64) -> u64 {
        assert_eq!(bench.try_acquire(rule, cost), core, "seed {seed}: {cost} of {rule:?} at {}", bench.now);
        self.0[usize::from(core.is_ok())] += 1;
        core.err().unwrap_or_default().as_micros() as u64
    }

    fn assert_varied(&self) {
        assert!(self.0.iter().all(|&count| count > 1000), "{self:?}");
    }
}

#[test]
#[ignore = "needs redis-server"]
fn the_bucket_agrees_with_the_core() {
    let (mut bench, mut tally) = (Bench::new(), Tally::default());
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let period = Duration::from_nanos(any_size(&mut random, 30 * 86_400 * SECOND * 1000));
        let rate = Rate::new(any_size(&mut random, 100_000_000_000), period);
        let Ok(Rule { kind: Kind::Bucket { per_token, .. }, .. }) = Rule::bucket(rate, 1) else { continue };
        // Every third bucket is the largest that is accepted.
        let burst = if seed % 3 == 0 { EXACT / per_token } else { any_size(&mut random, EXACT / per_token) };
        let (rule, mut core) = (Rule::bucket(rate, burst).unwrap(), BucketState::new(rate, burst));
        let (mut latest, mut wait) = (0, 0);
        bench.reset();
        for _ in 0..60 {
            let cost = if random.bool() { random.u64(1..=burst) } else { any_size(&mut random, burst) };
            let span = any_size(&mut random, (rule.share(burst).as_micros() as u64).min(EXACT / 64));
            bench.now = match random.u8(0..5) {
                0 => bench.now.saturating_sub(span),
                1 => bench.now + wait.min(EXACT / 64),
                2 => bench.now,
                _ => bench.now + span,
            };
            latest = bench.now.max(latest);
            let expected = in_micros(core.try_acquire(cost, Instant::from_nanos(latest * 1000)), latest - bench.now);
            wait = tally.compare(&mut bench, rule, cost, expected, seed);
        }
    }
    tally.assert_varied();
}

#[test]
#[ignore = "needs redis-server"]
fn the_window_agrees_with_the_core() {
    let (mut bench, mut tally) = (Bench::new(), Tally::default());
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let tokens = if seed % 4 == 0 { EXACT } else { any_size(&mut random, 200) };
        let period = any_size(&mut random, 30 * 86_400 * SECOND);
        let rate = Rate::new(tokens, Duration::from_micros(period));
        let sim = Sim::new();
        let (rule, core) = (Rule::window(rate).unwrap(), StrictWindow::new(rate, sim.clock()));
        let mut wait = 0_u64;
        bench.reset();
        for _ in 0..200 {
            let pause = [0, wait, wait.saturating_sub(1), any_size(&mut random, period / 2)][random.usize(0..4)];
            bench.now += pause;
            sim.jump(Duration::from_micros(pause));
            let cost = if tokens == EXACT { random.u64(1..=tokens) } else { any_size(&mut random, tokens) };
            let expected = in_micros(core.try_acquire(cost), 0);
            wait = tally.compare(&mut bench, rule, cost, expected, seed);
        }
    }
    tally.assert_varied();
}

#[test]
#[ignore = "needs redis-server"]
fn the_shortcut_decides_and_stores_as_the_whole_script_does() {
    let (mut short, mut long) = (Bench::new(), Bench::new());
    long.has_turn = true;
    let (mut random, mut now) = (fastrand::Rng::with_seed(0), 0_u64);
    for step in 0..3000 {
        now = (now + [0, 4000, 100_000, 150_000][random.usize(0..4)]).saturating_sub(random.u64(0..2000));
        let (instance, rule) = if random.u8(0..10) == 0 { ("b", bucket(30, 9)) } else { ("a", bucket(70, 12)) };
        let [waiting, trying] = [(); 2].map(|()| vec![random.u64(1..4); random.usize(0..3)]);
        let returned = u64::from(random.u8(0..10) == 0);
        let [(ours, (fields, expiry)), (expected, (its_fields, its_expiry))] = [&mut short, &mut long].map(|bench| {
            (bench.now, bench.slack) = (now, Duration::from_millis(3));
            bench.unused = Unused { serial: bench.serial, tokens: returned };
            let [waiting, trying] = [&waiting, &trying].map(|costs| runs(costs.iter().copied()));
            let reply = bench.call(instance, rule, Demand { waiting, unlisted: 0, trying });
            (reply, bench.stored())
        });
        assert_eq!((ours, fields), (expected, its_fields), "step {step}");
        assert!(expiry.abs_diff(its_expiry) <= 250, "step {step}");
    }
    assert!(short.node.calls("pexpireat") + 100 < long.node.calls("pexpireat"), "the shortcut is taken");
}

#[test]
#[ignore = "needs redis-server"]
fn a_bucket_is_stored_as_the_manual_says() {
    let mut bench = Bench::new();
    let mut assert_stored = |millis, cost, expected: &str, expiry| {
        bench.at(millis).wait("a", bucket(3, 5), &[cost]);
        let (fields, its_expiry) = bench.stored();
        let text: Vec<_> = fields.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!((text.join(","), its_expiry), (expected.to_owned(), expiry));
    };
    let (at, kind) = ("at=6000000000100000", "format=1,kind=bucket");
    assert_stored(100, 3, &format!("{at},call=a:1,{kind},line=,meter=3000000 3 1000000,served=0,tokens=3"), 2100);
    let line = "line=a 5 5 6000000001150000;";
    assert_stored(100, 5, &format!("{at},call=a:1,{kind},{line},meter=3000000 3 1000000,served=0,tokens=3"), 2150);
}

#[test]
fn only_a_reply_that_answers_every_ask_is_read() {
    let demand = Demand { waiting: runs([2, 2].into_iter()), unlisted: 0, trying: runs([1].into_iter()) };
    let ask = Ask { key: b"k"[..].into(), hold: Duration::ZERO, has_turn: false, unused: Unused::default(), demand };
    let call = Call { rule: bucket(1, 9), instance: "a", serial: 1, slack: Duration::ZERO, asks: &[&ask; 3] };
    let bytes = [b"+-=", [2.0, 7.0, 0.0, 9.0].map(f64::to_le_bytes).as_flattened()].concat();
    let micros = Duration::from_micros;
    let all = Reply { tokens: 4, turn_in: None, tries: vec![(1, micros(0))] };
    let part = Reply { tokens: 2, turn_in: Some(micros(7)), tries: vec![(0, micros(9))] };
    assert_eq!(call.read(&bytes), Some(vec![Some(all), None, Some(part)]));
    assert!((0..bytes.len()).all(|cut| call.read(&bytes[..cut]).is_none()));
    assert_eq!([call.read(b"++++"), call.read(b"+OK")], [None, None]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_clock_that_steps_back_makes_no_tokens() {
    let mut bench = Bench::new();
    for (rule, free_at) in [(bucket(10, 3), 1100), (window(3, 1), 2000)] {
        bench.reset();
        assert_eq!(bench.at(1000).try_acquire(rule, 3), Ok(()));
        for millis in [900, 1000, 900, 1000, free_at - 1] {
            assert_eq!(bench.at(millis).try_acquire(rule, 1), Err(Duration::from_millis(free_at - millis)));
        }
        assert_eq!(bench.at(free_at).try_acquire(rule, 1), Ok(()));
    }
}

#[test]
#[ignore = "needs redis-server"]
fn light_requests_do_not_starve_another_instances_heavy_one() {
    let (mut bench, rule) = (Bench::new(), bucket(10, 5));
    assert_eq!(bench.wait("a", rule, &[1; 5]), (5, 0));
    assert_eq!(bench.wait("b", rule, &[5]), (0, 500));
    assert_eq!(bench.at(300).wait("a", rule, &[1; 5]), (0, 300));
    assert_eq!(bench.try_acquire(rule, 1), Err(Duration::from_millis(400)));
    assert_eq!(bench.at(500).wait("b", rule, &[5, 5]), (5, 600));
    assert_eq!(bench.at(600).wait("a", rule, &[1; 5]), (1, 600));
}

#[test]
#[ignore = "needs redis-server"]
fn tokens_that_come_free_together_are_shared() {
    let (mut bench, rule) = (Bench::new(), window(30, 1));
    assert_eq!(bench.wait("a", rule, &[1; 99]), (30, 1000));
    assert_eq!(["b", "c"].map(|instance| bench.wait(instance, rule, &[1; 99])), [(0, 1000); 2]);
    let mut totals = [0; 3];
    for turn in 0..30 {
        totals[turn % 3] += bench.at(1000).wait(["a", "b", "c"][turn % 3], rule, &[1; 99]).0;
    }
    assert_eq!(totals, [14, 10, 6]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_place_is_lost_by_missing_the_turn_or_giving_it_up() {
    let (mut bench, rule) = (Bench::new(), bucket(1, 1));
    assert_eq!(bench.wait("a", rule, &[1, 1]), (1, 1000));
    assert_eq!(bench.at(1050).wait("b", rule, &[1]).0, 0);
    assert_eq!(bench.at(1051).wait("b", rule, &[1, 1]), (1, 1000));
    assert_eq!(bench.wait("b", rule, &[]), (0, 0));
    assert_eq!(bench.at(2051).try_acquire(rule, 1), Ok(()));
}

#[test]
#[ignore = "needs redis-server"]
fn slack_is_earned_only_while_somebody_waits() {
    let (mut bench, rule) = (Bench::new(), bucket(10_000, 1));
    bench.slack = Duration::from_millis(2);
    assert_eq!(bench.wait("a", rule, &[1; 99]).0, 1);
    assert_eq!(bench.at(1).wait("a", rule, &[1; 99]).0, 10);
    assert_eq!(bench.at(40).wait("a", rule, &[1; 99]).0, 21);
    bench.wait("a", rule, &[]);
    assert_eq!(bench.at(80).wait("a", rule, &[1; 99]).0, 1);
}

#[test]
#[ignore = "needs redis-server"]
fn tokens_go_back_once_and_only_if_no_grant_followed() {
    let mut bench = Bench::new();
    for rule in [bucket(1, 5), window(5, 1)] {
        bench.reset();
        assert_eq!(bench.wait("a", rule, &[1; 4]).0, 4);
        bench.unused = Unused { serial: bench.serial, tokens: 2 };
        bench.wait("a", rule, &[]);
        assert_eq!(bench.wait("a", rule, &[1; 2]).0, 2);
        bench.unused = Unused { serial: bench.serial, tokens: 2 };
        assert_eq!(bench.wait("b", rule, &[1; 9]).0, 1);
        bench.wait("b", rule, &[]);
        assert_eq!(bench.wait("a", rule, &[1; 9]).0, 0);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_window_counts_a_grant_from_the_end_of_its_hold() {
    let mut bench = Bench::new();
    bench.hold = Duration::from_millis(20);
    assert_eq!(bench.try_acquire(window(1, 1), 1), Ok(()));
    assert_eq!(bench.try_acquire(window(1, 1), 1), Err(Duration::from_millis(1020)));
}

#[test]
#[ignore = "needs redis-server"]
fn a_windows_log_stays_as_short_as_its_period() {
    let mut bench = Bench::new();
    for step in 0..300 {
        assert_eq!(bench.at(step * 100).try_acquire(window(1000, 1), 1), Ok(()));
    }
    assert_eq!(bench.node.query::<u64>("HLEN k"), 8 + 10);
}

#[test]
#[ignore = "needs redis-server"]
fn mixed_settings_stay_within_the_largest_burst_and_rate() {
    let mut bench = Bench::new();
    let rules = [bucket(7, 1), bucket(1, 30), bucket(3, 4)];
    for seed in 0..10 {
        let (mut random, mut bound) = (fastrand::Rng::with_seed(seed), BucketState::new(Rate::per_second(7), 30));
        bench.reset();
        for _ in 0..200 {
            bench.now += any_size(&mut random, 5 * SECOND);
            let rule = rules[random.usize(0..3)];
            let cost = random.u64(1..=rule.most);
            if bench.try_acquire(rule, cost).is_ok() {
                assert_eq!(bound.try_acquire(cost, Instant::from_nanos(bench.now * 1000)), Ok(()), "seed {seed}");
            }
        }
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_short_window_does_not_clear_a_long_ones_grants() {
    let mut bench = Bench::new();
    assert_eq!(bench.try_acquire(window(2, 60), 2), Ok(()));
    assert_eq!(bench.at(5000).try_acquire(window(9, 1), 1), Ok(()));
    assert_eq!(bench.at(30_000).try_acquire(window(2, 60), 1), Err(Duration::from_secs(30)));
}

#[test]
#[ignore = "needs redis-server"]
fn a_larger_burst_does_not_starve_a_smaller_one() {
    let (mut bench, small, large) = (Bench::new(), bucket(10, 1), bucket(10, 5));
    assert_eq!(bench.wait("a", large, &[5]), (5, 0));
    assert_eq!(bench.wait("b", small, &[1]), (0, 500));
    assert_eq!(bench.at(400).wait("a", large, &[1]), (0, 200));
    assert_eq!(bench.at(500).wait("b", small, &[1]), (1, 0));
}
