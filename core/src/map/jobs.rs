//! The running jobs of a map, and the choice of which to poll.
//!
//! With [`Bells`], a round polls the jobs that were woken. Without, every job has the task's waker and nothing tells
//! which was meant, so a round sweeps them all.

use core::mem::replace;
use core::pin::Pin;
use core::task::{Context, Poll, Waker};

use pin_project_lite::pin_project;

use super::slots::Slots;
use super::storage::Bounds;
use super::wake::Bells;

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
    fn vacancy<Fut>(mut self: Pin<&mut Self>, task: &Waker) -> usize
    where
        Sl: Slots<Fut>,
    {
        let this = self.as_mut().project();
        if this.slots.get(*this.vacant).is_none() {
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
    /// Only an ordered map has a `position` to give.
    #[inline(always)]
    pub fn start<Fut: Future>(
        mut self: Pin<&mut Self>,
        make: impl FnOnce() -> Fut,
        position: Option<usize>,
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
        let own = bells.as_ref().map(|bells| bells.waker(index, true));
        let output = poll_job(job, own.as_deref().unwrap_or(task), |output| output);
        if output.is_some() {
            return output;
        }
        if own.is_some_and(|own| own.take_yield())
            && let Some(bells) = bells
        {
            bells.note_yield(index);
        }
        *this.vacant = replace(tag, position.unwrap_or(*tag));
        *this.running += 1;
        None
    }

    /// Starts a round, and gives its first slot.
    #[inline]
    pub fn begin_round<Fut>(self: Pin<&mut Self>) -> Option<usize>
    where
        Sl: Slots<Fut>,
    {
        let this = self.project();
        match this.bells {
            Some(bells) if B::ON_HEAP => {
                bells.collect();
                bells.peek()
            }
            _ if *this.unswept => {
                *this.unswept = false;
                (*this.running > 0).then(|| {
                    *this.rotation = Sl::after(*this.rotation, *this.used);
                    *this.rotation
                })
            }
            _ => None,
        }
    }

    /// Moves the round that began at slot `first` past slot `index`, and gives its next slot.
    #[inline(always)]
    pub fn advance<Fut>(self: Pin<&mut Self>, first: usize, index: usize) -> Option<usize>
    where
        Sl: Slots<Fut>,
    {
        let this = self.project();
        match this.bells {
            Some(bells) if B::ON_HEAP => {
                bells.advance();
                bells.peek()
            }
            _ => Some(Sl::after(index, *this.used)).filter(|&next| next != first),
        }
    }

    /// Polls the job in slot `index`, if there is one. When it ends, calls `keep` on its position and output, which
    /// spares a large output from being copied on its way out.
    #[inline(always)]
    pub fn poll<Fut: Future, R>(
        self: Pin<&mut Self>,
        index: usize,
        task: &Waker,
        keep: impl FnOnce(usize, Fut::Output) -> R,
    ) -> Option<R>
    where
        Sl: Slots<Fut>,
    {
        let this = self.project();
        let (job, tag) = this.slots.get(index)?.parts();
        let own = this.bells.as_ref().filter(|_| B::ON_HEAP).map(|bells| bells.waker(index, false));
        let kept = poll_job(job, own.as_deref().unwrap_or(task), |output| keep(*tag, output))?;
        *this.running -= 1;
        *tag = replace(this.vacant, index);
        Some(kept)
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

    /// Makes sure that `task` is woken when a job with a waker of its own is.
    #[inline]
    pub fn park(&self, task: &Waker) {
        if let Some(bells) = self.bells.as_ref().filter(|_| B::ON_HEAP) {
            bells.park(task);
        }
    }
}

/// Polls the job in `slot`, if there is one. When it ends, its output goes to `keep` and it is dropped.
#[inline(always)]
fn poll_job<Fut: Future, R>(
    mut slot: Pin<&mut Option<Fut>>,
    waker: &Waker,
    keep: impl FnOnce(Fut::Output) -> R,
) -> Option<R> {
    let cx = &mut Context::from_waker(waker);
    // With `let else`, the compiler copies the output once more.
    let kept = match slot.as_mut().as_pin_mut()?.poll(cx) {
        Poll::Ready(output) => keep(output),
        Poll::Pending => return None,
    };
    slot.set(None);
    Some(kept)
}
