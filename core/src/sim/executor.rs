use alloc::rc::Rc;
use core::fmt;
use core::pin::pin;
use core::task::{Context, Poll};
use core::time::Duration;

use fastrand::Rng;

use super::ready::{ReadyQueue, TaskId};
use super::task::Tasks;
use super::{SimClock, Spawner, Task};
use crate::{Clock, Instant};

/// One simulation: a clock, and an executor that moves it.
///
/// Timers with equal deadlines fire in the order in which they were first polled. A panic in a task unwinds to the
/// caller that is driving the simulation. Dropping the simulation drops its tasks.
pub struct Sim {
    clock: SimClock,
    tasks: Rc<Tasks>,
}

impl Sim {
    /// A simulation that polls tasks in the order in which they were woken.
    pub fn new() -> Self {
        Self::build(0, None)
    }

    /// A simulation that picks among woken tasks at random. The same seed gives the same run, retry jitter included.
    pub fn with_seed(seed: u64) -> Self {
        Self::build(seed, Some(Rng::with_seed(seed).fork()))
    }

    fn build(seed: u64, shuffle: Option<Rng>) -> Self {
        Self { clock: SimClock::new(seed), tasks: Tasks::new(ReadyQueue::new(shuffle)) }
    }

    /// The clock to hand to the code under test.
    pub fn clock(&self) -> SimClock {
        self.clock.clone()
    }

    /// How much simulated time has passed.
    pub fn elapsed(&self) -> Duration {
        self.clock.now() - Instant::ZERO
    }

    /// Adds a task. It is first polled when the simulation next runs.
    pub fn spawn<F: Future + 'static>(&self, future: F) -> Task<F::Output> {
        self.spawner().spawn(future)
    }

    /// A handle with which tasks spawn further tasks.
    pub fn spawner(&self) -> Spawner {
        Spawner(Rc::downgrade(&self.tasks))
    }

    /// Runs `future`, and the spawned tasks beside it, until `future` ends.
    ///
    /// # Errors
    ///
    /// [`Stalled`], once nothing is woken and no timer is left. The simulation does not wait for real I/O or threads.
    pub fn run<F: IntoFuture>(&self, future: F) -> Result<F::Output, Stalled> {
        let mut future = pin!(future.into_future());
        let (main, waker) = self.tasks.admit_main();
        while let Some(id) = self.next_ready(Instant::NEVER) {
            if id != main {
                self.tasks.poll(id);
                continue;
            }
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return Ok(output);
            }
        }
        Err(Stalled { after: self.elapsed(), tasks: self.tasks.len() })
    }

    /// Runs the spawned tasks for `span`, its last instant included. `Duration::ZERO` runs them until all wait.
    pub fn run_for(&self, span: Duration) {
        let end = self.clock.now() + span;
        while let Some(id) = self.next_ready(end) {
            self.tasks.poll(id);
        }
        self.clock.advance_to(end);
    }

    /// Polls one spawned task, first moving to the next deadline if none is woken. Returns `false` if there was
    /// nothing to poll.
    pub fn step(&self) -> bool {
        core::iter::from_fn(|| self.next_ready(Instant::NEVER)).any(|id| self.tasks.poll(id))
    }

    /// Moves time on by `span` and polls nothing, as if the executor had stalled. The timers that it passes are late.
    pub fn jump(&self, span: Duration) {
        self.clock.advance_to(self.clock.now() + span);
    }

    /// The next task to poll, moving time on as far as `limit` to find one.
    #[inline]
    fn next_ready(&self, limit: Instant) -> Option<TaskId> {
        loop {
            let next = self.tasks.ready.pop();
            if next.is_some() || !self.clock.fire_next(limit) {
                return next;
            }
            self.tasks.fetch_woken();
        }
    }
}

impl Default for Sim {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Sim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sim").field("elapsed", &self.elapsed()).field("tasks", &self.tasks.len()).finish()
    }
}

/// The future given to [`Sim::run`] can never end: nothing is woken and no timer is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Stalled {
    /// The simulated time that had passed.
    pub after: Duration,
    /// How many spawned tasks had not ended.
    pub tasks: usize,
}

impl fmt::Display for Stalled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the simulation stalled after {:?} with no timer left (unfinished spawned tasks: {}): \
             look for a deadlock, or a wait on real time or I/O",
            self.after, self.tasks
        )
    }
}

impl core::error::Error for Stalled {}
