//! The slot pool: a limit on how much runs at once, shared by any number of tasks.
//!
//! While nobody waits, slots are taken and given back through one atomic word ([`shortcut`]). Otherwise requests
//! stand in the wait list, one lane for each priority, and whoever changes the state hands slots straight to those at
//! the front ([`state`]). Slots are never free for a moment in between, so a newcomer cannot get ahead of its class.

mod acquire;
mod idle;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod owned;
mod run;
mod shortcut;
mod state;

use core::fmt;

pub use acquire::{Permit, PoolAcquire, Priority};
pub use idle::PoolIdle;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub use owned::{OwnedPermit, PoolAcquireOwned};
pub use run::PoolRun;
use shortcut::Shortcut;
use state::{Answer, IDLE_LANE, LANES, Lanes, State, Ticket};

use crate::LimitError;
use crate::sync::const_fn;
use crate::wait::{DefaultLock, Lock, TryAcquireError, WaitList, Waiter};

type PoolWaiter<'a, L> = Waiter<'a, L, State, Ticket, LANES>;

/// A number of slots that tasks share: a fair semaphore with weights, priorities and a limit that can change.
///
/// Requests are served first come, first served within their [`Priority`], so a heavy one is not starved by light
/// ones. Any number may wait, and the pool uses no heap.
///
/// ```
/// use core::time::Duration;
/// use futures_util::future::join_all;
/// use paceline::{Clock, Pool, sim::Sim};
///
/// static POOL: Pool = Pool::new(3);
///
/// let sim = Sim::new();
/// let clock = sim.clock();
/// let jobs = (0..9).map(|_| POOL.run(async { clock.sleep(Duration::from_secs(1)).await }));
/// sim.run(join_all(jobs))?;
/// assert_eq!(sim.elapsed(), Duration::from_secs(3));
/// # Ok::<(), paceline::sim::Stalled>(())
/// ```
pub struct Pool<L: Lock = DefaultLock> {
    shortcut: Shortcut<L>,
    list: WaitList<L, State, Ticket, LANES>,
}

impl Pool {
    const_fn! {
        /// A pool of `limit` slots.
        ///
        /// # Panics
        ///
        /// If `limit` is 0. [`try_new`](Self::try_new) returns an error instead.
        #[track_caller]
        pub const fn new(limit: usize) -> Self {
            Self::with_lock(limit)
        }
    }

    /// As [`new`](Self::new), for a limit that comes from configuration.
    ///
    /// # Errors
    ///
    /// If `limit` is 0.
    pub fn try_new(limit: usize) -> Result<Self, LimitError> {
        Self::try_with_lock(limit)
    }
}

impl<L: Lock> Pool<L> {
    const_fn! {
        /// As [`new`](Pool::new), with the [`Lock`] that the type names.
        ///
        /// ```
        /// use paceline::{LocalLock, Pool};
        ///
        /// let pool = Pool::<LocalLock>::with_lock(3);
        /// ```
        ///
        /// # Panics
        ///
        /// If `limit` is 0.
        #[track_caller]
        pub const fn with_lock(limit: usize) -> Self {
            LimitError::assert_limit(limit);
            Self { shortcut: Shortcut::new(limit), list: WaitList::new(State::new(limit)) }
        }
    }

    /// As [`with_lock`](Self::with_lock), for a limit that comes from configuration.
    ///
    /// # Errors
    ///
    /// If `limit` is 0.
    pub fn try_with_lock(limit: usize) -> Result<Self, LimitError> {
        LimitError::check_limit(limit).map(|()| Self::with_lock(limit))
    }

    /// Runs `job` in one slot, which is freed when the job ends, panics or is dropped.
    ///
    /// The job is first polled once it has the slot.
    ///
    /// # Errors
    ///
    /// [`AcquireError::Closed`](crate::AcquireError::Closed) if the pool closes first. The job is then dropped without
    /// having started; lend it as a `Pin<&mut _>` to keep it.
    #[inline]
    pub fn run<F: IntoFuture>(&self, job: F) -> PoolRun<'_, F::IntoFuture, L> {
        PoolRun::new(self.acquire(1), job.into_future())
    }

    /// Waits for `weight` slots, and holds them until the [`Permit`] is dropped. Its place in line is taken on the
    /// first poll.
    ///
    /// ```
    /// # paceline::sim::Sim::new().run(async {
    /// let megabytes = paceline::Pool::new(512);
    /// let buffer = megabytes.acquire(300).await?;
    /// assert!(megabytes.try_acquire(300).is_err());
    /// drop(buffer);
    /// assert!(megabytes.try_acquire(300).is_ok());
    /// # Ok::<(), paceline::AcquireError>(()) }).unwrap().unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// If the pool is closed, or `weight` is above the limit, either at the start or when its turn comes.
    #[inline]
    pub fn acquire(&self, weight: usize) -> PoolAcquire<'_, L> {
        PoolAcquire::new(self, weight)
    }

    /// Takes `weight` slots if [`acquire`](Self::acquire) would not have to wait.
    ///
    /// # Errors
    ///
    /// [`TryAcquireError::NotYet`] if it would, and otherwise as `acquire`.
    #[inline]
    pub fn try_acquire(&self, weight: usize) -> Result<Permit<'_, L>, TryAcquireError<()>> {
        if !self.shortcut.take(weight) {
            if self.shortcut.is_short_of(weight) {
                return Err(TryAcquireError::NotYet(()));
            }
            self.admit_locked(weight).ok_or(TryAcquireError::NotYet(()))?.for_weight(weight)?;
        }
        Ok(Permit::new(self, weight))
    }

    /// Waits until no slot is held and nobody waits for one.
    pub fn idle(&self) -> PoolIdle<'_, L> {
        PoolIdle::new(self)
    }

    /// Changes the limit. Holders keep their slots, so a lower limit takes effect as they finish.
    ///
    /// A waiter whose weight is still above the limit when its turn comes gets an error, and the line moves on.
    ///
    /// # Panics
    ///
    /// If `limit` is 0: to start nothing, [`pause`](Self::pause). [`try_set_limit`](Self::try_set_limit) returns an
    /// error instead.
    #[track_caller]
    pub fn set_limit(&self, limit: usize) {
        LimitError::assert_limit(limit);
        self.change(|state| state.limit = limit);
    }

    /// As [`set_limit`](Self::set_limit), for a limit that comes from configuration.
    ///
    /// # Errors
    ///
    /// If `limit` is 0, and then nothing changes.
    pub fn try_set_limit(&self, limit: usize) -> Result<(), LimitError> {
        LimitError::check_limit(limit).map(|()| self.set_limit(limit))
    }

    /// Grants nothing until [`resume`](Self::resume). Holders carry on, and waiters keep their places.
    pub fn pause(&self) {
        self.change(|state| state.paused = true);
    }

    /// Ends a [`pause`](Self::pause).
    pub fn resume(&self) {
        self.change(|state| state.paused = false);
    }

    /// Refuses every waiter and every later request, for good. Holders carry on: [`idle`](Self::idle) waits for them.
    pub fn close(&self) {
        self.change(|state| state.closed = true);
    }

    /// How many slots there are.
    pub fn limit(&self) -> usize {
        self.list.with(|state, _| state.limit)
    }

    /// How many slots are held, which is how many jobs run if each weighs 1.
    pub fn running(&self) -> usize {
        self.locked(|state, _| state.held)
    }

    /// How many requests wait for slots.
    pub fn waiting(&self) -> usize {
        self.list.with(|_, lanes| (0..IDLE_LANE).map(|lane| lanes.len(lane)).sum())
    }

    /// Whether the pool is paused.
    pub fn is_paused(&self) -> bool {
        self.list.with(|state, _| state.paused)
    }

    /// Whether the pool is closed.
    pub fn is_closed(&self) -> bool {
        self.list.with(|state, _| state.closed)
    }

    #[inline(never)]
    fn admit_locked(&self, weight: usize) -> Option<Answer> {
        self.locked(|state, lanes| state.admit(lanes, weight, Priority::Normal))
    }

    #[inline]
    fn release(&self, weight: usize) {
        if !self.shortcut.give(weight) {
            self.release_locked(weight);
        }
    }

    #[inline(never)]
    fn release_locked(&self, weight: usize) {
        self.change(|state| state.held -= weight);
    }

    /// Applies `change`, and then answers every waiter who can be answered.
    #[inline]
    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut change = Some(change);
        self.list.repeat(|state, lanes| {
            self.shortcut.shut(state);
            if let Some(change) = change.take() {
                change(state);
            }
            let more = state.serve(lanes);
            self.shortcut.reopen(state, lanes);
            more
        });
    }

    /// Runs `section` under the lock, on a state that is up to date.
    fn locked<R>(&self, section: impl FnOnce(&mut State, &Lanes<'_>) -> R) -> R {
        self.list.with(|state, lanes| {
            self.shortcut.shut(state);
            let result = section(state, lanes);
            self.shortcut.reopen(state, lanes);
            result
        })
    }
}

impl<L: Lock> fmt::Debug for Pool<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("limit", &self.limit())
            .field("running", &self.running())
            .field("waiting", &self.waiting())
            .field("paused", &self.is_paused())
            .field("closed", &self.is_closed())
            .finish()
    }
}
