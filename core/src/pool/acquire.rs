use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll, Waker, ready};

use pin_project_lite::pin_project;

use super::state::{Answer, Ticket};
use super::{Pool, PoolWaiter};
use crate::wait::{AcquireError, DefaultLock, Lock};

/// A class of requests to a [`Pool`]. A higher class goes first, so a busy one can starve those below it.
///
/// ```
/// use paceline::{Pool, Priority};
///
/// # paceline::sim::Sim::new().run(async {
/// let bus = Pool::new(1);
/// bus.run(async { /* raise the alarm */ }).priority(Priority::High).await?;
/// let permit = bus.acquire(1).priority(Priority::Low).await?;
/// # Ok::<(), paceline::AcquireError>(()) }).unwrap().unwrap();
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Priority {
    /// Goes before all others.
    High,
    /// The class of a request that names none.
    #[default]
    Normal,
    /// Goes only when no other waits.
    Low,
}

/// Slots of a [`Pool`], held until this is dropped.
#[must_use = "the slots are freed as soon as the permit is dropped"]
pub struct Permit<'a, L: Lock = DefaultLock> {
    pool: &'a Pool<L>,
    weight: usize,
}

impl<'a, L: Lock> Permit<'a, L> {
    /// The caller has taken `weight` slots.
    #[inline]
    pub(super) fn new(pool: &'a Pool<L>, weight: usize) -> Self {
        Self { pool, weight }
    }

    /// How many slots this holds.
    pub fn weight(&self) -> usize {
        self.weight
    }
}

impl<L: Lock> Drop for Permit<'_, L> {
    #[inline]
    fn drop(&mut self) {
        self.pool.release(self.weight);
    }
}

impl<L: Lock> fmt::Debug for Permit<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("weight", &self.weight).finish_non_exhaustive()
    }
}

pin_project! {
    /// The future of [`Pool::acquire`]. Dropping it gives up its place, and passes on any slots set aside for it.
    #[must_use = "futures do nothing unless awaited"]
    pub struct PoolAcquire<'a, L: Lock = DefaultLock> {
        pool: &'a Pool<L>,
        weight: usize,
        priority: Priority,
        // There from the first need of the lock until the answer is returned.
        #[pin]
        waiter: Option<PoolWaiter<'a, L>>,
    }

    impl<L: Lock> PinnedDrop for PoolAcquire<'_, L> {
        #[inline]
        fn drop(this: Pin<&mut Self>) {
            let this = this.project();
            if let Some(waiter) = this.waiter.as_pin_mut() {
                give_up(this.pool, waiter, *this.weight, *this.priority);
            }
        }
    }
}

impl<'a, L: Lock> PoolAcquire<'a, L> {
    #[inline]
    pub(super) fn new(pool: &'a Pool<L>, weight: usize) -> Self {
        Self { pool, weight, priority: Priority::Normal, waiter: None }
    }

    /// Waits in this class.
    #[inline]
    pub fn priority(mut self, priority: Priority) -> Self {
        self.priority = priority;
        self
    }

    /// The answer, if that needs no lock.
    #[inline]
    fn answer_briefly(self: Pin<&mut Self>) -> Option<Answer> {
        let this = self.project();
        let Some(waiter) = this.waiter.as_pin_mut() else {
            return this.pool.shortcut.take(*this.weight).then_some(Answer::Granted);
        };
        waiter.outside()?.answer()
    }

    fn poll_in_line(self: Pin<&mut Self>, waker: &Waker) -> Poll<Answer> {
        let mut this = self.project();
        let (pool, weight, priority) = (*this.pool, *this.weight, *this.priority);
        if this.waiter.is_none() {
            this.waiter.set(Some(PoolWaiter::new(&pool.list, Ticket::Slots(weight))));
        }
        let Some(waiter) = this.waiter.as_pin_mut() else { return Poll::Pending };
        waiter.with(|state, place| {
            if let Some(answer) = place.own().answer() {
                return Poll::Ready(answer);
            }
            pool.shortcut.shut(state);
            if !place.is_queued()
                && let Some(answer) = state.admit(place, weight, priority)
            {
                pool.shortcut.reopen(state, place);
                return Poll::Ready(answer);
            }
            place.wait(priority as usize, waker);
            pool.shortcut.reopen(state, place);
            Poll::Pending
        })
    }
}

/// Steps out of line, and releases whatever was granted.
#[inline(never)]
fn give_up<L: Lock>(pool: &Pool<L>, waiter: Pin<&mut PoolWaiter<'_, L>>, weight: usize, priority: Priority) {
    // A permit, so that the release happens even if dropping the waker panics.
    drop(waiter.with(|state, place| {
        let was_behind = place.rank(priority as usize) > 0;
        if !place.leave() {
            return (place.own().answer() == Some(Answer::Granted)).then(|| Permit::new(pool, weight));
        }
        // One who wants as much as this waiter did is held up by the same thing.
        if was_behind || place.front(priority as usize).is_some_and(|next| *next == Ticket::Slots(weight)) {
            return None;
        }
        pool.shortcut.reopen(state, place);
        // Releasing nothing lets those behind move up.
        state.next(place).map(|_| Permit::new(pool, 0))
    }));
}

impl<'a, L: Lock> Future for PoolAcquire<'a, L> {
    type Output = Result<Permit<'a, L>, AcquireError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let (pool, weight) = (self.pool, self.weight);
        let answer = match self.as_mut().answer_briefly() {
            Some(answer) => answer,
            None => ready!(self.as_mut().poll_in_line(cx.waker())),
        };
        self.project().waiter.set(None);
        answer.for_weight(weight)?;
        Poll::Ready(Ok(Permit::new(pool, weight)))
    }
}

impl<L: Lock> fmt::Debug for PoolAcquire<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolAcquire")
            .field("weight", &self.weight)
            .field("priority", &self.priority)
            .finish_non_exhaustive()
    }
}
