//! Retry on the simulator: jitter, the rules of one operation, and how it ends.

#[path = "common/caused.rs"]
mod caused;

use std::cell::Cell;
use std::collections::HashSet;
use std::error::Error;
use std::future::{Ready, ready};
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join;
use paceline::sim::{Sim, SimClock, SimSleep};
use paceline::{Cause, Clock, GaveUp, Instant, Rate, Retry, RetryError, TokenBucket};

use caused::Caused;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn fail() -> Ready<Result<(), &'static str>> {
    ready(Err("no route"))
}

/// The delays of an operation that always fails.
fn delays(sim: &Sim, retry: &Retry<impl Clock>) -> Vec<Duration> {
    let (mut delays, before) = (Vec::new(), sim.elapsed());
    sim.run(retry.run(fail).on_retry(|setback| delays.push(setback.delay()))).unwrap().unwrap_err();
    assert_eq!(delays.iter().sum::<Duration>(), sim.elapsed() - before);
    delays
}

#[test]
fn jitter_never_passes_the_cap_and_stays_spread_there() {
    let (sim, mut tenths) = (Sim::new(), [0; 10]);
    for seed in 0..10_000 {
        let retry = Retry::with_seed(sim.clock(), seed).exponential(ms(200), 2).cap(ms(500)).retries(4);
        let delays = delays(&sim, &retry);
        for (delay, full) in delays.iter().zip([200, 400, 500, 500]) {
            assert!((ms(full / 2)..=ms(full)).contains(delay), "seed {seed}: {delays:?}");
        }
        tenths[((ms(500) - delays[3]).as_millis() / 25) as usize] += 1;
    }
    assert!(tenths.iter().all(|count| (850..1_150).contains(count)), "{tenths:?}");
}

#[test]
fn one_seed_gives_one_sequence() {
    let by_caller = |seed| {
        let sim = Sim::new();
        delays(&sim, &Retry::with_seed(sim.clock(), seed))
    };
    let by_simulator = |seed| {
        let sim = Sim::with_seed(seed);
        delays(&sim, &Retry::new(sim.clock()))
    };
    for sequence in [by_caller, by_simulator] {
        assert_eq!(sequence(1), sequence(1));
        assert_ne!(sequence(1), sequence(2));
    }
}

#[test]
fn operations_and_clones_of_one_policy_do_not_retry_in_step() {
    let sim = Sim::new();
    for retry in [Retry::with_seed(sim.clock(), 0), Retry::with_seed(sim.clock(), u64::MAX), Retry::new(sim.clock())] {
        let sequences = (0..50).flat_map(|_| [delays(&sim, &retry), delays(&sim, &retry.clone())]);
        assert_eq!(sequences.collect::<HashSet<_>>().len(), 100);
    }
}

#[test]
fn jitter_seeds_itself_on_a_clock_that_has_no_seed() {
    struct Unseeded(SimClock);
    impl Clock for Unseeded {
        type Sleep = SimSleep;
        fn now(&self) -> Instant {
            self.0.now()
        }
        fn sleep_until(&self, deadline: Instant) -> SimSleep {
            self.0.sleep_until(deadline)
        }
    }

    let [first, second] = [Sim::new(), Sim::new()].map(|sim| delays(&sim, &Retry::new(Unseeded(sim.clock()))));
    assert_ne!(first, second);
}

#[test]
fn the_defaults_are_three_retries_from_100_ms_up_to_a_minute() {
    let sim = Sim::new();
    let retry = Retry::new(sim.clock()).no_jitter();
    assert_eq!(delays(&sim, &retry), [100, 200, 400].map(ms));
    assert_eq!(delays(&sim, &retry.clone().exponential(ms(40), u32::MAX)), [40, 60_000, 60_000].map(ms));
    assert_eq!(delays(&sim, &retry.clone().fixed(ms(300_000))), [ms(300_000); 3]);
    assert_eq!(delays(&sim, &retry.clone().exponential(ms(7), 0)), [ms(7); 3]);
    assert_eq!(delays(&sim, &retry.clone().retries(0)), []);
    assert_eq!(delays(&sim, &retry.fixed(ms(1)).budget(ms(20))), [ms(1); 20]);
}

#[test]
fn an_error_that_the_predicate_turns_down_ends_it_at_once() {
    let (sim, mut seen) = (Sim::new(), Vec::new());
    let retry = Retry::new(sim.clock()).no_jitter();
    let mut statuses = [503, 502, 404, 200].into_iter();
    let run = retry
        .run(|| ready(Err::<(), _>(statuses.next().unwrap())))
        .on_retry(|setback| seen.push((setback.attempts(), *setback.cause())))
        .when(|&status| status >= 500);
    let error = sim.run(run).unwrap().unwrap_err();
    assert_eq!(error, RetryError { cause: Cause::Failed(404), reason: GaveUp::NotRetryable, attempts: 3 });
    assert_eq!(error.to_string(), "404 (gave up after 3 attempts: this error is not retried)");
    assert_eq!((seen, sim.elapsed()), (vec![(1, Cause::Failed(503)), (2, Cause::Failed(502))], ms(300)));
}

#[test]
fn a_delay_that_never_ends_is_an_error_and_not_a_hang() {
    let sim = Sim::new();
    let retry = Retry::new(sim.clock());
    let named = sim.run(retry.run(fail).retry_after(|_| Some(Duration::MAX)));
    for outcome in [named, sim.run(retry.fixed(Duration::MAX).run(fail))] {
        assert_eq!(outcome.unwrap().unwrap_err().reason, GaveUp::OutOfTime);
    }
    assert_eq!(sim.elapsed(), Duration::ZERO);
}

#[test]
fn a_zero_delay_lets_other_tasks_run() {
    let sim = Sim::new();
    let eager = Retry::new(sim.clock()).fixed(Duration::ZERO).retries(1);
    for retry in [eager.clone(), eager.budget(ms(1))] {
        let fixed = Cell::new(false);
        let run = retry.run(|| ready(if fixed.get() { Ok(()) } else { Err(()) }));
        assert_eq!(sim.run(join(run, async { fixed.set(true) })), Ok((Ok(()), ())));
    }
}

#[test]
fn an_attempt_that_timed_out_is_dropped_before_the_delay() {
    let (sim, alive) = (Sim::new(), Rc::new(()));
    let (clock, held) = (sim.clock(), alive.clone());
    let task = sim.spawn(async move {
        let hang = || {
            let held = held.clone();
            async move { std::future::pending::<Result<(), ()>>().await.map(|()| drop(held)) }
        };
        Retry::new(clock).no_jitter().run(hang).timeout(ms(10)).await
    });
    for (span, owners) in [(9, 3), (1, 2), (100, 3)] {
        sim.run_for(ms(span));
        assert_eq!(Rc::strong_count(&alive), owners);
    }
    task.abort();
    assert_eq!(Rc::strong_count(&alive), 1);
}

#[test]
fn the_budget_ends_a_wait_for_a_token_with_the_last_error() {
    let sim = Sim::new();
    let bucket = TokenBucket::new(Rate::per_second(1), 1, sim.clock());
    let retry = Retry::new(sim.clock()).budget(ms(500));
    let error = sim.run(retry.run(fail).rate_limit(&bucket)).unwrap().unwrap_err();
    assert_eq!(error, RetryError { cause: Cause::Failed("no route"), reason: GaveUp::OutOfTime, attempts: 1 });
    assert_eq!((sim.elapsed(), bucket.waiting()), (ms(500), 0));
}

#[test]
fn state_passes_from_each_attempt_to_the_next() {
    let sim = Sim::new();
    let retry = Retry::new(sim.clock()).no_jitter();
    let run = retry.run_with(1, |count| ready((if count < 3 { Err(()) } else { Ok(count) }, count + 1)));
    assert_eq!((sim.run(run), sim.elapsed()), (Ok(Ok(3)), ms(300)));
}

#[test]
fn the_error_gives_up_the_last_one_and_its_source() {
    let error = |cause| RetryError::<Caused> { cause, reason: GaveUp::OutOfRetries, attempts: 1 };
    let (failed, timed_out) = (error(Cause::Failed(Caused(std::fmt::Error))), error(Cause::TimedOut));
    assert!(failed.source().is_some_and(|source| source.is::<std::fmt::Error>()) && timed_out.source().is_none());
    assert_eq!([failed, timed_out].map(|error| error.into_inner().is_some()), [true, false]);
}

#[test]
fn closures_over_an_error_that_borrows_leave_the_task_send() {
    fn send<F: Send>(task: F) -> F {
        task
    }
    let sim = Sim::new();
    let retry = Retry::new(sim.clock()).retries(1);
    let task = send(async {
        let (reply, mut setbacks) = (String::from("busy"), 0);
        let fail = || async { Err::<(), &str>(&reply) };
        let plain = retry.run(fail).await.unwrap_err().attempts;
        let ruled = retry.run(fail).when(|error| *error == "busy").retry_after(|_| Some(Duration::ZERO));
        (plain, ruled.on_retry(|_| setbacks += 1).await.unwrap_err().attempts, setbacks)
    });
    assert_eq!(sim.run(task), Ok((2, 2, 1)));
}
