//! Feeds libFuzzer's bytes to the check that `PACELINE_CHECK` names.

#![no_main]

mod peer;

#[path = "../../../core/tests/sequences/arithmetic.rs"]
mod arithmetic;
#[path = "../../../core/tests/sequences/dice.rs"]
mod dice;
#[path = "../../../core/tests/sequences/ledger.rs"]
mod ledger;
#[path = "../../../core/tests/sequences/limiter/mod.rs"]
mod limiter;
#[path = "../../../core/tests/sequences/map/mod.rs"]
mod map;
#[path = "../../../core/tests/sequences/pool.rs"]
mod pool;
#[path = "../../../core/tests/common/probe.rs"]
mod probe;
#[path = "../../../core/tests/sequences/rate.rs"]
mod rate;

use std::sync::LazyLock;

use dice::Dice;

static CHECK: LazyLock<fn(&mut Dice)> = LazyLock::new(|| match std::env::var("PACELINE_CHECK").as_deref() {
    Ok("map") => map::check,
    Ok("pool") => pool::check,
    Ok("arithmetic") => arithmetic::check,
    Ok("limiter") => limiter::check,
    Ok("keyed") => limiter::check_keyed,
    Ok("extremes") => limiter::check_extremes,
    Ok("rate") => rate::check,
    Ok("governor") => peer::check,
    other => panic!("PACELINE_CHECK names no check: {other:?}"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| CHECK(&mut Dice::new(bytes)));
