//! Choices that are read from bytes, so that a small change to the bytes is a small change to the run.

use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::sync::LazyLock;
use std::time::Duration;

use arbitrary::Unstructured;
use arbitrary::unstructured::Int;
use paceline::Rate;

pub const MONTH: u64 = 31 * 24 * 60 * 60 * SECOND;
pub const SECOND: u64 = 1_000_000_000;

/// Once the bytes run out, each choice is the first of its range.
pub struct Dice<'a>(Unstructured<'a>);

impl<'a> Dice<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Unstructured::new(bytes))
    }

    pub fn has_more(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn pick<T: Int>(&mut self, range: RangeInclusive<T>) -> T {
        self.0.int_in_range(range).unwrap()
    }

    pub fn below(&mut self, len: usize) -> usize {
        self.pick(0..=len - 1)
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn among<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A number up to `most`, of any magnitude, and often close to either end.
    pub fn wide(&mut self, most: u64) -> u64 {
        match self.pick(0..=7u8) {
            0..=2 => self.pick(0..=most.min(3)),
            3 => most - self.pick(0..=most.min(1)),
            4 => self.pick(0..=most),
            _ => {
                let most = most >> self.pick(0..=(most | 1).ilog2());
                self.pick(0..=most)
            }
        }
    }

    pub fn positive(&mut self, most: u64) -> u64 {
        1 + self.wide(most - 1)
    }

    /// A rate from one a month to 10^11 a second, or one whose tokens never come back.
    pub fn rate(&mut self) -> Rate {
        let period = if self.one_in(2) { self.positive(MONTH) } else { self.among(&[SECOND, 100, 60 * SECOND, MONTH]) };
        let tokens = self.positive(100 * period);
        Rate::new(tokens, if self.one_in(24) { Duration::MAX } else { Duration::from_nanos(period) })
    }

    /// A few tokens, or up to a whole period's.
    pub fn burst(&mut self, rate: Rate) -> u64 {
        self.positive(rate.tokens().max(8))
    }

    /// Nanoseconds in which a difference shows: about the time that some of `burst` takes to come back.
    pub fn span(&mut self, rate: Rate, burst: u64) -> u64 {
        let period = rate.period().as_nanos().min(MONTH.into());
        let exact = (u128::from(self.wide(2 * burst)) * period / u128::from(rate.tokens())).min(MONTH.into()) as u64;
        match self.pick(0..=7u8) {
            0 => self.pick(0..=3),
            1 => self.wide(2 * period as u64),
            2 => self.wide(exact),
            _ => (exact + self.pick(0..=2)).saturating_sub(1),
        }
    }
}

/// Prints a step if `PACELINE_TRACE` is set.
pub fn trace(step: impl Debug) {
    static WANTED: LazyLock<bool> = LazyLock::new(|| std::env::var_os("PACELINE_TRACE").is_some());
    if *WANTED {
        eprintln!("{step:?}");
    }
}
