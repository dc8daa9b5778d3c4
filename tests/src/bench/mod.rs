//! Times paceline and its peers side by side, and prints Markdown tables.
//!
//! The contenders of a row take turns, and each one's best round counts, since noise only ever adds time.
//! `cargo bench -- WORD...` runs the rows whose table title and label hold every word.

mod executor;

use std::time::{Duration, Instant};

pub use executor::{block_on, drive};

/// A row runs at least this many rounds, and more until it has used [`ROW_TIME`].
const MIN_ROUNDS: u32 = 5;
const ROW_TIME: Duration = Duration::from_millis(600);

/// One round's result.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// How many operations were done.
    pub operations: u64,
    /// How long they took.
    pub elapsed: Duration,
}

/// Times `work`, which does `operations` operations. Aim for a few milliseconds.
pub fn time<T>(operations: u64, work: impl FnOnce() -> T) -> Sample {
    let start = Instant::now();
    std::hint::black_box(work());
    Sample { operations, elapsed: start.elapsed() }
}

/// A name, and a function that runs one round.
pub type Contender<'a> = (&'a str, &'a mut dyn FnMut() -> Sample);

/// A table of rows, printed as they finish.
#[derive(Debug)]
pub struct Table {
    title: String,
    started: bool,
}

impl Table {
    /// A table whose title says what one operation is.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), started: false }
    }

    /// Times the contenders. The first is ours, and the ratio is the fastest other one's time over its time.
    pub fn row(&mut self, label: &str, contenders: &mut [Contender<'_>]) {
        let name = format!("{} {label}", self.title);
        if !std::env::args().skip(1).filter(|word| !word.starts_with("--")).all(|word| name.contains(&word)) {
            return;
        }
        if !std::mem::replace(&mut self.started, true) {
            println!("\n### {}\n\n| Case | paceline, ns | Peers, ns | Ratio |\n|---|---:|---|---:|", self.title);
        }
        let best = best_rounds(contenders);
        let peers = contenders.iter().zip(&best).skip(1).map(|((name, _), nanos)| format!("{name} {nanos:.1}"));
        let fastest_peer = best[1..].iter().copied().reduce(f64::min);
        let ratio = fastest_peer.map_or(String::new(), |peer| format!("{:.2}", peer / best[0]));
        println!("| {label} | {:.1} | {} | {ratio} |", best[0], peers.collect::<Vec<_>>().join(", "));
    }
}

/// Each contender's least nanoseconds an operation.
fn best_rounds(contenders: &mut [Contender<'_>]) -> Vec<f64> {
    let mut best = vec![f64::INFINITY; contenders.len()];
    let (start, mut rounds) = (Instant::now(), 0);
    while rounds < MIN_ROUNDS || start.elapsed() < ROW_TIME {
        for ((_, round), best) in contenders.iter_mut().zip(&mut best) {
            let sample = round();
            *best = best.min(sample.elapsed.as_secs_f64() * 1e9 / sample.operations as f64);
        }
        rounds += 1;
    }
    best
}
