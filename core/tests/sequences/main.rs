//! Sequences of operations against plain models. Here seeds choose them, and in `tests/fuzz` a fuzzer does.
//!
//! `PACELINE_TRACE=1` prints the steps.

mod arithmetic;
mod dice;
mod ledger;
mod limiter;
mod map;
mod pool;
#[path = "../common/probe.rs"]
mod probe;
mod rate;
#[path = "../common/seeds.rs"]
mod seeds;

use dice::Dice;

fn run(count: u64, check: fn(&mut Dice)) {
    seeds::for_each_seed(count, |seed| {
        let mut bytes = [0; 600];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        check(&mut Dice::new(&bytes));
    });
}

#[test]
fn the_map_keeps_to_its_model() {
    run(1500, map::check);
}

#[test]
fn the_pool_agrees_with_its_model() {
    run(1000, pool::check);
}

#[test]
fn a_buckets_arithmetic_is_exact() {
    run(1000, arithmetic::check);
}

#[test]
fn limiters_keep_to_their_model() {
    run(3000, limiter::check);
}

#[test]
fn keyed_limiters_keep_to_their_model() {
    run(1000, limiter::check_keyed);
}

#[test]
fn no_value_makes_a_limiter_panic() {
    run(1000, limiter::check_extremes);
}

#[test]
fn rates_are_read_as_written() {
    run(3000, rate::check);
}
