//! The running jobs of a map, and the choice of which to poll.
//!
//! With [`Bells`], a round polls the jobs that were woken. Without, every job has the task's waker and nothing tells
//! which was meant, so a round sweeps them all.

use core::pin::Pin;
use core::task::{Context, Poll, Waker};

use pin_project_lite::pin_project;

use super::slots::Slots;
use super::storage::Bounds;
use super::wake::Bells;

/// The work that one round may do before the map turns to other things, in polls that end a job.
pub(super) const ROUND: usize = 128;

/// What a poll counts for if it leaves a woken job pending. A run of those is what a spent tokio budget looks like,
/// and it goes on until the task yields.
const IDLE_POLL: usize = 4;

const NO_SLOT: usize = usize::MAX;

pin_project! {
    pub(super) struct Jobs<Sl, B> {
        #[pin]
        slots: Sl,
        pub bounds: B,
        bells: Option<Bells>,
        // How many slots have ever been used.
        used: usize,
        // The head of the list of vacant slots among those.
        vacant: usize,
        pub running: usize,
        // Whether the task may have been woken since the last sweep.
        unswept: bool,
        // Where the last sweep began. It rotates, so that no slot always has first go at what the jobs share.
        rotation: usize,
    }
}

/// How far a round has got.
pub(super) struct Round {
    /// The work done so far, or in a sweep the slots passed.
    pub spent: usize,
}

impl<Sl, B: Bounds> Jobs<Sl, B> {
    pub fn new<Fut>(bounds: B) -> Self
    where
        Sl: Slots<Fut>,
    {
        let (slots, vacant) = (Sl::EMPTY, NO_SLOT);
        Self { slots, bounds, bells: None, used: 0, vacant, running: 0, unswept: false, rotation: NO_SLOT }
    }

    /// Whether jobs share the task's waker.
    #[inline]
    pub fn sweeps(&self) -> bool {
        !B::ON_HEAP || self.bells.is_none()
    }

    /// Whether jobs share the task's waker, and have all been polled since it may last have been woken.
    #[inline]
    pub fn is_swept(&self) -> bool {
        self.sweeps() && !self.unswept
    }

    #[inline]
    pub fn task_polled(self: Pin<&mut Self>) {
        *self.project().unswept = true;
    }

    /// Makes sure of a vacant slot, and gives it. The caller keeps within the limit.
    #[inline]
    pub fn vacancy<Fut>(mut self: Pin<&mut Self>, task: &Waker) -> usize
    where
        Sl: Slots<Fut>,
    {
        if self.vacant == NO_SLOT {
            self.as_mut().add_slot(task);
        }
        self.vacant
    }

    #[cold]
    fn add_slot<Fut>(self: Pin<&mut Self>, task: &Waker)
    where
        Sl: Slots<Fut>,
    {
        let mut this = self.project();
        let index = *this.used;
        match this.bells {
            Some(bells) => bells.extend_to(index),
            None if this.bounds.own_wakers() => *this.bells = Bells::new(task),
            None => {}
        }
        this.slots.as_mut().extend_to(index, this.bounds.max_running());
        if let Some(slot) = this.slots.get(index) {
            *slot.parts().1 = NO_SLOT;
        }
        (*this.used, *this.vacant) = (index + 1, index);
    }

    /// Puts a new job in a vacant slot and polls it. It gives its output, or else keeps the slot.
    #[inline(always)]
    pub fn start<Fut: Future>(
        mut self: Pin<&mut Self>,
        make: impl FnOnce() -> Fut,
        position: usize,
        task: &Waker,
    ) -> Option<Fut::Output>
    where
        Sl: Slots<Fut>,
    {
        let index = self.as_mut().vacancy(task);
        let this = self.project();
        let (mut job, tag) = this.slots.get(index).expect("a vacant slot").parts();
        job.set(Some(make()));
        let bells = this.bells.as_mut().filter(|_| B::ON_HEAP);
        let output =
            poll_job(job, bells.as_ref().map(|bells| bells.waker(index, true)).as_deref().unwrap_or(task), |output| {
                output
            });
        if output.is_none() {
            if let Some(bells) = bells {
                bells.started(index);
            }
            *this.vacant = core::mem::replace(tag, position);
            *this.running += 1;
        }
        output
    }

    /// Starts a round, unless there is nothing to poll.
    #[inline]
    pub fn begin_round(self: Pin<&mut Self>) -> Option<Round> {
        let this = self.project();
        match this.bells {
            Some(bells) if B::ON_HEAP => {
                bells.collect();
                bells.peek()?;
            }
            _ if core::mem::take(this.unswept) && *this.running > 0 => {
                *this.rotation = Some(this.rotation.wrapping_add(1)).filter(|next| next < this.used).unwrap_or(0);
            }
            _ => return None,
        }
        Some(Round { spent: 0 })
    }

    /// Goes on with a round until a job ends, and calls `take` on its position and output, which spares a large
    /// output from being copied on its way out.
    #[inline(always)]
    pub fn next_finished<Fut: Future, R>(
        self: Pin<&mut Self>,
        round: &mut Round,
        task: &Waker,
        mut take: impl FnMut(usize, Fut::Output) -> R,
    ) -> Option<R>
    where
        Sl: Slots<Fut>,
    {
        let mut this = self.project();
        let mut bells = this.bells.as_mut().filter(|_| B::ON_HEAP);
        loop {
            let index = match &bells {
                Some(bells) if round.spent < ROUND => bells.peek()?,
                None if round.spent < *this.used => {
                    let index = *this.rotation + round.spent;
                    index.checked_sub(*this.used).unwrap_or(index)
                }
                _ => return None,
            };
            let (job, tag) = this.slots.as_mut().get(index)?.parts();
            let taken = poll_job(
                job,
                bells.as_ref().map(|bells| bells.waker(index, false)).as_deref().unwrap_or(task),
                |output| take(*tag, output),
            );
            round.spent += 1;
            if let Some(bells) = &mut bells {
                bells.advance();
                round.spent += if taken.is_none() { IDLE_POLL - 1 } else { 0 };
            }
            if taken.is_some() {
                *this.running -= 1;
                *tag = core::mem::replace(this.vacant, index);
                return taken;
            }
        }
    }

    /// Drops the jobs whose position is `doomed`. No job starts after this, so their slots are not listed as vacant.
    pub fn cancel<Fut>(self: Pin<&mut Self>, doomed: impl Fn(usize) -> bool)
    where
        Sl: Slots<Fut>,
    {
        let mut this = self.project();
        for index in 0..*this.used {
            if let Some((mut job, &mut position)) = this.slots.as_mut().get(index).map(|slot| slot.parts())
                && job.is_some()
                && doomed(position)
            {
                *this.running -= 1;
                job.set(None);
            }
        }
    }

    /// Makes sure that `task` is woken when a job needs polling.
    #[inline]
    pub fn park(&self, task: &Waker) {
        match &self.bells {
            Some(bells) if B::ON_HEAP => bells.park(task),
            _ if self.unswept => task.wake_by_ref(),
            _ => {}
        }
    }
}

/// Polls the job in `slot`, if there is one. When it ends, its output goes to `take` and it is dropped.
#[inline(always)]
fn poll_job<Fut: Future, R>(
    mut slot: Pin<&mut Option<Fut>>,
    waker: &Waker,
    take: impl FnOnce(Fut::Output) -> R,
) -> Option<R> {
    let Poll::Ready(output) = slot.as_mut().as_pin_mut()?.poll(&mut Context::from_waker(waker)) else { return None };
    let taken = take(output);
    slot.set(None);
    Some(taken)
}
