//! The wait list: some state and the lines of those who wait on it, behind one lock.
//!
//! Each waiter's node lives in its own future, so the list needs no heap and has no cap. Wakers are woken and dropped
//! only after unlocking, so they may panic or call back in. The invariants are in [`queue`](super::queue).

use core::pin::Pin;
use core::ptr::NonNull;

use super::queue::{Afterwards, Lane, Node, Place, Queue};
use super::{Lock, Locked};
use crate::sync::const_fn;

/// A state `S`, and `LANES` lines of waiters who each carry a payload `P`.
pub(crate) struct WaitList<L, S, P, const LANES: usize = 1> {
    guarded: Locked<L, (S, [Lane<P>; LANES])>,
}

impl<L: Lock, S, P, const LANES: usize> WaitList<L, S, P, LANES> {
    const_fn! {
        pub(crate) const fn new(state: S) -> Self {
            Self { guarded: Locked::new((state, [const { Lane::new() }; LANES])) }
        }
    }

    /// Runs `section` under the lock, and then wakes the waiters that it chose, if any.
    #[inline]
    pub(crate) fn with<R>(&self, section: impl FnOnce(&mut S, &mut Queue<'_, P, LANES>) -> R) -> R {
        self.hold(|state, mut queue| section(state, &mut queue))
    }

    /// Runs `section` under the lock, unless anyone waits.
    #[inline]
    pub(crate) fn if_empty<R>(&self, section: impl FnOnce(&mut S) -> R) -> Option<R> {
        self.guarded.with(
            #[inline(always)]
            |(state, lanes)| lanes.iter().all(Lane::is_empty).then(|| section(state)),
        )
    }

    /// Runs `step` under the lock, which is released in between, until it returns false.
    ///
    /// A waker that panics strands nobody: the remaining steps run as the panic unwinds.
    #[inline]
    pub(crate) fn repeat(&self, mut step: impl FnMut(&mut S, &mut Queue<'_, P, LANES>) -> bool) {
        Finish(|| self.with(&mut step)).run();
    }

    #[inline]
    fn hold<R>(&self, section: impl FnOnce(&mut S, Queue<'_, P, LANES>) -> R) -> R {
        let mut afterwards = Afterwards::default();
        let result = self.guarded.with(|(state, lanes)| section(state, Queue::new(lanes, &mut afterwards)));
        // Not left to the end of the scope, where a waker's panic would leak the value being returned.
        drop(afterwards);
        result
    }
}

/// Steps that are run to their end even if one of them unwinds.
struct Finish<F: FnMut() -> bool>(F);

impl<F: FnMut() -> bool> Finish<F> {
    /// The closure only borrows, so forgetting it leaks nothing.
    #[inline]
    fn run(mut self) {
        while (self.0)() {}
        core::mem::forget(self);
    }
}

impl<F: FnMut() -> bool> Drop for Finish<F> {
    #[cold]
    fn drop(&mut self) {
        while (self.0)() {}
    }
}

/// One who may wait in a [`WaitList`]. Dropping it steps out of line and tells nobody.
pub(crate) struct Waiter<'a, L: Lock, S, P, const LANES: usize = 1> {
    list: &'a WaitList<L, S, P, LANES>,
    node: Node<P>,
}

impl<'a, L: Lock, S, P, const LANES: usize> Waiter<'a, L, S, P, LANES> {
    /// A waiter who is not yet in line.
    #[inline]
    pub(crate) fn new(list: &'a WaitList<L, S, P, LANES>, payload: P) -> Self {
        Self { list, node: Node::new(payload) }
    }

    /// As [`WaitList::with`], from this waiter's place.
    #[inline]
    pub(crate) fn with<R>(self: Pin<&mut Self>, section: impl FnOnce(&mut S, &mut Place<'_, P, LANES>) -> R) -> R {
        let this = self.into_ref().get_ref();
        this.list.hold(|state, queue| {
            // SAFETY: this waiter is pinned and borrowed exclusively, and the queue is its own list's.
            section(state, &mut unsafe { Place::new(queue, &this.node) })
        })
    }

    /// The payload, without locking, unless this waiter is in line.
    #[inline]
    pub(crate) fn outside(self: Pin<&mut Self>) -> Option<&mut P> {
        let node = &self.into_ref().get_ref().node;
        // SAFETY: a node outside the list is its waiter's alone (invariant 3), and the waiter stays borrowed.
        (!node.is_queued()).then(|| unsafe { &mut Node::contents(NonNull::from(node)).payload })
    }

    /// The node is about to be freed. If the lock panics, the second try either unlinks it or aborts.
    #[cold]
    #[inline(never)]
    fn leave_for_good(mut self: Pin<&mut Self>) {
        let leave = || {
            self.as_mut().with(|_, place| place.leave());
            false
        };
        Finish(leave).run();
    }
}

impl<L: Lock, S, P, const LANES: usize> Drop for Waiter<'_, L, S, P, LANES> {
    #[inline]
    fn drop(&mut self) {
        if self.node.is_queued() {
            // SAFETY: only a pinned waiter can have joined the line, and it does not move now.
            unsafe { Pin::new_unchecked(self) }.leave_for_good();
        }
    }
}
