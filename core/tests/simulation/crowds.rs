//! However long the line, a waiter is polled only so often.

use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use paceline::sim::{Sim, SimClock};
use paceline::{Clock, Meter, MultiLimiter, Rate, RateLimiter, Rule, StrictWindow, TokenBucket};

const RATE: Rate = Rate::per_minute(30);
const CROWD: u64 = 4_000;

/// Room for a waiter that has lost track of its turn to double its wait from a nanosecond to hours.
const MOST_POLLS_EACH: u64 = 50;

/// A third of the crowd gives up at some point, and now and then the limiter is paused, refunded or stalled.
fn serve_crowd<M: Meter + 'static>(
    build: impl Fn(SimClock) -> RateLimiter<M, SimClock>,
    cost: impl Fn(&mut Rng) -> M::Cost,
) {
    let (sim, rng) = (Sim::with_seed(1), &mut Rng::with_seed(1));
    let limiter = Rc::new(build(sim.clock()));
    for _ in 0..CROWD {
        let patience = if rng.u8(..3) == 0 { Duration::from_secs(rng.u64(..CROWD * 6)) } else { Duration::MAX };
        let (limiter, cost) = (limiter.clone(), cost(rng));
        sim.spawn(async move { limiter.clock().timeout(patience, limiter.acquire(cost)).await });
    }
    let (mut polls, mut waiting) = (0, 0);
    while sim.step() {
        polls += 1;
        assert!(polls <= MOST_POLLS_EACH * CROWD, "{waiting} still wait");
        if std::mem::replace(&mut waiting, limiter.waiting()) > waiting {
            match rng.u32(..50) {
                0 => limiter.pause_for(RATE.period()),
                1 => sim.jump(RATE.period()),
                2 => limiter.refund(cost(rng)),
                _ => {}
            }
        }
    }
    assert_eq!(waiting, 0);
}

#[test]
fn at_a_bucket() {
    serve_crowd(|clock| TokenBucket::new(RATE, 10, clock), |rng| rng.u64(1..=10));
}

#[test]
fn at_a_window() {
    serve_crowd(|clock| StrictWindow::new(RATE, clock), |rng| rng.u64(1..=20));
}

#[test]
fn at_limits_that_bind_in_turn() {
    let build = |clock| MultiLimiter::new([Rule::bucket(RATE, 10), Rule::window(RATE)], clock);
    serve_crowd(build, |rng| if rng.bool() { [10, 0] } else { [0, 10] });
}
