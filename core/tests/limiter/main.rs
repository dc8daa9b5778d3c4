//! The limiters, polled by hand and on the simulator.

mod arithmetic;
mod bucket;
mod keyed;
#[allow(dead_code, reason = "only its bucket is used here")]
#[path = "../sequences/ledger.rs"]
mod ledger;
mod line;
mod multi;
#[path = "../common/probe.rs"]
mod probe;
mod rate;
mod review;
#[path = "../common/seeds.rs"]
mod seeds;
mod shards;
mod storm;
mod window;

use std::cell::Cell;
use std::future::{Pending, pending};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};
use std::time::Duration;

use paceline::sim::{Sim, Task};
use paceline::{Clock, Instant, Limiter, TryAcquireError};

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn not_yet(millis: u64) -> Result<(), TryAcquireError> {
    Err(TryAcquireError::NotYet(ms(millis)))
}

/// A clock that reads whatever it is set to, and whose timers never fire.
#[derive(Default)]
struct Dial {
    now: Cell<Instant>,
    slack: Duration,
    last_timer: Cell<Instant>,
    /// How often the slack was read, which only a line of waiters does, under its lock.
    line_visits: Cell<usize>,
}

impl Dial {
    fn set(&self, time: Duration) {
        self.now.set(Instant::ZERO + time);
    }
}

impl Clock for Dial {
    type Sleep = Pending<()>;

    fn now(&self) -> Instant {
        self.now.get()
    }

    fn sleep_until(&self, deadline: Instant) -> Pending<()> {
        self.last_timer.set(deadline);
        pending()
    }

    fn slack(&self) -> Duration {
        self.line_visits.set(self.line_visits.get() + 1);
        self.slack
    }
}

/// Polls once, with a waker that does nothing, and expects to be left in line.
#[track_caller]
fn frozen<F: Future>(future: F) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    assert!(future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    future
}

/// Starts a task that joins the line now, and ends with the time of its grant.
fn waiter(sim: &Sim, limiter: &Rc<impl Limiter + 'static>, cost: u64) -> Task<Duration> {
    let (limiter, clock) = (limiter.clone(), sim.clock());
    let task = sim.spawn(async move {
        assert!(limiter.acquire(cost).await.is_ok());
        clock.now() - Instant::ZERO
    });
    sim.run_for(Duration::ZERO);
    task
}

/// The milliseconds at which `tasks` end, rounded down.
fn ends(sim: &Sim, tasks: impl IntoIterator<Item = Task<Duration>>) -> Vec<u128> {
    tasks.into_iter().map(|task| sim.run(task).unwrap().as_millis()).collect()
}
