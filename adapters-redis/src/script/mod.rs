//! The scripts that decide, and what is said to them. Their text is fixed: names and keys travel only as data.

#[cfg(test)]
mod tests;

use std::io::Write;
use std::sync::LazyLock;
use std::time::Duration;

use redis::{Cmd, RedisWrite, Script};

use crate::instance::Key;
use crate::rule::{EXACT, Kind, Rule};

const SERVER_TIME: &str = "local time = redis.call('TIME')\nlocal clock = time[1] * 1000000 + time[2]";

/// The error code with which a script reports that its key holds something else.
pub(crate) const CONFLICT: &str = "PACELINE";

#[derive(Debug)]
pub(crate) struct Program {
    pub(crate) source: String,
    pub(crate) hash: String,
}

impl Program {
    pub(crate) fn of(kind: Kind) -> &'static Self {
        static BUCKET: LazyLock<Program> = LazyLock::new(|| Program::bucket(SERVER_TIME));
        static WINDOW: LazyLock<Program> = LazyLock::new(|| Program::window(SERVER_TIME));
        match kind {
            Kind::Bucket { .. } => &BUCKET,
            Kind::Window => &WINDOW,
        }
    }

    fn bucket(clock: &str) -> Self {
        Self::new("bucket", clock, include_str!("shortcut.lua"), include_str!("bucket.lua"))
    }

    fn window(clock: &str) -> Self {
        Self::new("window", clock, "", include_str!("window.lua"))
    }

    fn new(kind: &str, clock: &str, shortcut: &str, meter: &str) -> Self {
        let kind = format!("local KIND = '{kind}'");
        let (header, common) = (include_str!("header.lua"), include_str!("common.lua"));
        let source = [&kind, clock, header, shortcut, common, meter, include_str!("decide.lua")].join("\n");
        Self { hash: Script::new(&source).get_hash().to_owned(), source }
    }
}

/// Requests in a row that have the same cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub(crate) cost: u64,
    pub(crate) count: u64,
}

/// This cannot overflow, as a call lists 2^11 requests at most, of up to 2^51 each.
fn total(runs: &[Run]) -> u64 {
    runs.iter().map(|run| run.cost * run.count).sum()
}

pub(crate) fn runs(costs: impl Iterator<Item = u64>) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for cost in costs {
        match runs.last_mut() {
            Some(run) if run.cost == cost => run.count += 1,
            _ => runs.push(Run { cost, count: 1 }),
        }
    }
    runs
}

/// What one instance wants of one key.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Demand {
    /// The front of the line.
    pub(crate) waiting: Vec<Run>,
    /// The tokens that the rest of the line wants.
    pub(crate) unlisted: u64,
    pub(crate) trying: Vec<Run>,
}

/// Tokens that reached nobody, and the serial number of the call that fetched them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Unused {
    pub(crate) serial: u64,
    pub(crate) tokens: u64,
}

/// One key's part of a call.
#[derive(Debug)]
pub(crate) struct Ask {
    pub(crate) key: Key,
    /// How long from now the tokens stay good.
    pub(crate) hold: Duration,
    /// Whether the last reply gave this instance a place in the server's line.
    pub(crate) has_turn: bool,
    pub(crate) unused: Unused,
    pub(crate) demand: Demand,
}

impl Ask {
    /// The tokens for shortcut.lua to take, or 0 where there is more to do than that.
    fn shortcut(&self) -> u64 {
        let Demand { waiting, unlisted, trying } = &self.demand;
        if self.has_turn || self.unused.tokens > 0 || *unlisted > 0 { 0 } else { total(waiting) + total(trying) }
    }
}

#[derive(Debug)]
pub(crate) struct Call<'a> {
    pub(crate) rule: Rule,
    /// Names this instance in the server's line.
    pub(crate) instance: &'a str,
    pub(crate) serial: u64,
    /// How much lateness a bucket makes up for.
    pub(crate) slack: Duration,
    /// No two have the same key.
    pub(crate) asks: &'a [&'a Ask],
}

impl Call<'_> {
    /// Appends what follows the script's text or hash, in the order that the script reads it.
    pub(crate) fn write(&self, command: &mut Cmd) {
        let micros = |span: Duration| span.as_nanos().div_ceil(1000).min(EXACT.into()) as u64;
        let (span, scale) = match self.rule.kind {
            Kind::Bucket { per_micro, per_token } => (per_micro, per_token),
            Kind::Window => (micros(self.rule.rate.period()), 1),
        };
        command.arg(self.asks.len());
        for ask in self.asks {
            command.arg(&*ask.key);
        }
        command.arg(format!("{}:{}", self.instance, self.serial));
        pack(command, [self.rule.most, span, scale, micros(self.slack)]);
        for ask in self.asks {
            let (Demand { waiting, unlisted, trying }, Unused { serial, tokens }) = (&ask.demand, ask.unused);
            let head = [ask.shortcut(), micros(ask.hold), serial, tokens, *unlisted, waiting.len() as u64];
            pack(command, head.into_iter().chain(waiting.iter().chain(trying).flat_map(|run| [run.cost, run.count])));
        }
    }

    /// A reply for each ask, with `None` where its key failed. `None` in all if the bytes do not answer this call.
    pub(crate) fn read(&self, mut bytes: &[u8]) -> Option<Vec<Option<Reply>>> {
        let read = |ask: &&Ask| match bytes.split_off_first()? {
            b'+' => Some(Some(Reply::granting(&ask.demand))),
            b'=' => Reply::read(&mut bytes, &ask.demand).map(Some),
            b'-' => Some(None),
            _ => None,
        };
        self.asks.iter().map(read).collect::<Option<_>>().filter(|_| bytes.is_empty())
    }
}

/// Appends one argument of doubles, which the server reads much faster than an argument of text for each.
fn pack(command: &mut Cmd, numbers: impl IntoIterator<Item = u64>) {
    let mut argument = command.writer_for_next_arg();
    for number in numbers {
        argument.write_all(&(number as f64).to_le_bytes()).expect("a command is in memory");
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Reply {
    /// The tokens granted to the front of the line.
    pub(crate) tokens: u64,
    /// When to call again, if the instance now has a place in the server's line.
    pub(crate) turn_in: Option<Duration>,
    /// For each run of tries, how many are granted and how long the others would have to wait.
    pub(crate) tries: Vec<(u64, Duration)>,
}

impl Reply {
    fn granting(demand: &Demand) -> Self {
        let tries = demand.trying.iter().map(|run| (run.count, Duration::ZERO)).collect();
        Self { tokens: total(&demand.waiting), turn_in: None, tries }
    }

    /// Takes the answer to `demand` off the front of `bytes`.
    fn read(bytes: &mut &[u8], demand: &Demand) -> Option<Self> {
        let mut number = || Some(f64::from_le_bytes(*bytes.split_off(..8)?.first_chunk()?) as u64);
        let mut tokens_and_time = || Some((number()?, Duration::from_micros(number()?)));
        let (tokens, turn_in) = tokens_and_time()?;
        let tries = demand.trying.iter().map(|_| tokens_and_time()).collect::<Option<_>>()?;
        Some(Self { tokens, turn_in: (!turn_in.is_zero()).then_some(turn_in), tries })
    }
}
