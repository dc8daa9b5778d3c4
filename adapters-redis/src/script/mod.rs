//! The scripts that decide, and what is said to them. Their text is fixed: names and keys travel only as data.

#[cfg(test)]
mod tests;

use std::sync::LazyLock;
use std::time::Duration;

use redis::{Cmd, Script};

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
        Self::new("bucket", clock, include_str!("bucket.lua"))
    }

    fn window(clock: &str) -> Self {
        Self::new("window", clock, include_str!("window.lua"))
    }

    fn new(kind: &str, clock: &str, meter: &str) -> Self {
        let (header, decide) = (include_str!("header.lua"), include_str!("decide.lua"));
        let source = format!("local KIND = '{kind}'\n{clock}\n{header}\n{meter}\n{decide}");
        Self { hash: Script::new(&source).get_hash().to_owned(), source }
    }
}

/// Requests in a row that have the same cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub(crate) cost: u64,
    pub(crate) count: u64,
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

#[derive(Debug)]
pub(crate) struct Call<'a> {
    pub(crate) key: &'a [u8],
    pub(crate) rule: Rule,
    /// Names this instance in the server's line.
    pub(crate) instance: &'a str,
    pub(crate) serial: u64,
    /// How long from now the tokens stay good.
    pub(crate) hold: Duration,
    /// How much lateness a bucket makes up for.
    pub(crate) slack: Duration,
    pub(crate) unused: Unused,
    pub(crate) demand: &'a Demand,
}

impl Call<'_> {
    /// Appends what follows the script's text or hash, in the order that header.lua reads it.
    pub(crate) fn write(&self, command: &mut Cmd) {
        let micros = |span: Duration| span.as_nanos().div_ceil(1000).min(EXACT.into()) as u64;
        let (span, scale) = match self.rule.kind {
            Kind::Bucket { per_micro, per_token } => (per_micro, per_token),
            Kind::Window => (micros(self.rule.rate.period()), 1),
        };
        let Demand { waiting, unlisted, trying } = self.demand;
        command.arg(1).arg(self.key).arg(self.instance).arg(self.serial);
        command.arg(self.rule.most).arg(span).arg(scale).arg(micros(self.hold)).arg(micros(self.slack));
        command.arg(self.unused.serial).arg(self.unused.tokens).arg(unlisted).arg(waiting.len());
        for run in waiting.iter().chain(trying) {
            command.arg(run.cost).arg(run.count);
        }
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
    /// `None` if the numbers do not answer `demand`.
    pub(crate) fn read(numbers: &[u64], demand: &Demand) -> Option<Self> {
        let ([[tokens, turn_in], tries @ ..], []) = numbers.as_chunks() else { return None };
        (tries.len() == demand.trying.len()).then(|| Self {
            tokens: *tokens,
            turn_in: (*turn_in > 0).then(|| Duration::from_micros(*turn_in)),
            tries: tries.iter().map(|&[count, wait]| (count, Duration::from_micros(wait))).collect(),
        })
    }
}
