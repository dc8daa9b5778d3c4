//! Random arrivals, costs, cancels, frozen waiters and stalls, with tasks polled in a random order.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::poll_immediate;
use paceline::sim::{Sim, SimClock, SimSleep};
use paceline::{
    Clock, InlineWindow, Instant, KeyedBuckets, Limiter, MultiLimiter, Quota, Rate, Rule, StrictWindow, TokenBucket,
};

use crate::ms;

const MOST: u64 = 5;
const RATE: Rate = Rate::new(7, ms(100));

/// A clock whose timers fire on whole ticks, unless the tick is zero.
#[derive(Clone)]
struct Coarse(SimClock, Duration);

impl Clock for Coarse {
    type Sleep = SimSleep;

    fn now(&self) -> Instant {
        self.0.now()
    }

    fn sleep_until(&self, deadline: Instant) -> SimSleep {
        let tick = (self.1.as_nanos() as u64).max(1);
        self.0.sleep_until(Instant::from_nanos(deadline.as_nanos().div_ceil(tick).saturating_mul(tick)))
    }

    fn slack(&self) -> Duration {
        self.1
    }
}

struct Grant {
    time: Instant,
    cost: u64,
    /// The caller's place in the order of arrival, unless it was ever frozen.
    place: Option<usize>,
}

/// Runs one storm to its end, checks that nobody is stranded or served out of order, and returns the grants.
fn storm<L: Limiter + 'static>(seed: u64, tick: Duration, build: impl FnOnce(Coarse) -> L) -> Vec<Grant> {
    let (sim, mut rng) = (Sim::with_seed(seed), Rng::with_seed(seed));
    let limiter = Rc::new(build(Coarse(sim.clock(), tick)));
    let (grants, arrivals) = (Rc::new(RefCell::new(Vec::new())), Rc::new(RefCell::new(0..)));
    let mut tasks = Vec::new();
    for _ in 0..150 {
        match rng.u8(..12) {
            0 => sim.jump(ms(rng.u64(..400))),
            1..4 => sim.run_for(ms(rng.u64(..120))),
            4 if !tasks.is_empty() => paceline::sim::Task::abort(tasks.swap_remove(rng.usize(..tasks.len()))),
            kind => {
                let (cost, freeze) = (rng.u64(1..=MOST), (kind == 5).then(|| ms(rng.u64(..3000))));
                let (limiter, grants, arrivals, clock) =
                    (limiter.clone(), grants.clone(), arrivals.clone(), sim.clock());
                tasks.push(sim.spawn(async move {
                    let place = arrivals.borrow_mut().next().filter(|_| freeze.is_none());
                    let mut acquire = std::pin::pin!(limiter.acquire(cost));
                    if poll_immediate(&mut acquire).await.is_none() {
                        clock.sleep(freeze.unwrap_or_default()).await;
                        assert!(acquire.await.is_ok());
                    }
                    grants.borrow_mut().push(Grant { time: clock.now(), cost, place });
                }));
            }
        }
    }
    tasks.into_iter().for_each(|task| sim.run(task).unwrap());
    let grants = grants.take();
    assert!(grants.iter().filter_map(|grant| grant.place).is_sorted(), "seed {seed}");
    grants
}

/// Checks the tokens granted in every span against what `allows` says of its length.
fn assert_within(seed: u64, grants: &[Grant], allows: impl Fn(Duration, u64) -> bool) {
    assert!(grants.len() > 40, "seed {seed}");
    for (index, first) in grants.iter().enumerate() {
        let mut total = 0;
        for last in &grants[index..] {
            total += last.cost;
            assert!(allows(last.time - first.time, total), "seed {seed}: {total} in {:?}", last.time - first.time);
        }
    }
}

fn bucket_allows(slack: Duration) -> impl Fn(Duration, u64) -> bool {
    move |span, total| RATE.period() * total.saturating_sub(MOST) as u32 <= (span + slack) * RATE.tokens() as u32
}

fn window_allows(span: Duration, total: u64) -> bool {
    span >= RATE.period() || total <= RATE.tokens()
}

fn cases() -> impl Iterator<Item = (u64, Duration)> {
    (0..150).map(|seed| (seed, ms(seed % 2 * 20)))
}

#[test]
fn a_bucket_keeps_its_bound() {
    for (seed, tick) in cases() {
        assert_within(seed, &storm(seed, tick, |clock| TokenBucket::new(RATE, MOST, clock)), bucket_allows(tick));
    }
}

#[test]
fn a_key_keeps_its_bound() {
    struct OneKey(KeyedBuckets<(), Coarse>);

    impl Limiter for OneKey {
        type Error = paceline::KeyedError;
        type OnRefusal = paceline::YieldError;
        type Acquire<'a> = futures_util::future::LocalBoxFuture<'a, Result<(), Self::Error>>;

        fn acquire(&self, cost: u64) -> Self::Acquire<'_> {
            Box::pin(self.0.acquire(&(), cost))
        }
    }

    for (seed, tick) in cases() {
        let grants = storm(seed, tick, |clock| OneKey(KeyedBuckets::new(1, |()| Quota::new(RATE, MOST), clock)));
        assert_within(seed, &grants, bucket_allows(tick));
    }
}

#[test]
fn a_window_keeps_its_bound_even_with_too_short_a_log() {
    for (seed, tick) in cases() {
        assert_within(seed, &storm(seed, tick, |clock| StrictWindow::new(RATE, clock)), window_allows);
        assert_within(seed, &storm(seed, tick, |clock| InlineWindow::<_, 2>::new(RATE, clock)), window_allows);
    }
}

#[test]
fn several_limits_keep_every_bound() {
    for (seed, tick) in cases() {
        let grants =
            storm(seed, tick, |clock| MultiLimiter::new([Rule::bucket(RATE, MOST), Rule::window(RATE)], clock));
        assert_within(seed, &grants, bucket_allows(tick));
        assert_within(seed, &grants, window_allows);
    }
}
