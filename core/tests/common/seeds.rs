//! Running a check under many seeds.

use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `check` on the seeds below `count`, or on those that `PACELINE_SEEDS` names: one, as `7`, or a range, as `0..100`.
pub fn for_each_seed(count: u64, check: impl Fn(u64)) {
    let number = |text: &str| text.parse::<u64>().expect("PACELINE_SEEDS is a seed, as 7, or a range, as 0..100");
    let seeds = env::var("PACELINE_SEEDS").map_or(0..count, |text| match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    });
    assert!(!seeds.is_empty(), "PACELINE_SEEDS names no seed");
    for seed in seeds {
        let passed = catch_unwind(AssertUnwindSafe(|| check(seed))).is_ok();
        assert!(passed, "seed {seed} fails: run it alone with PACELINE_SEEDS={seed}");
    }
}
