//! The inside of the wait list: nodes, and what may be done to them while the lock is held.
//!
//! # Invariants
//!
//! 1. A node's `lane` is `OUTSIDE` exactly when it is in no list, and otherwise names the list that holds it.
//! 2. A node in a list is alive and does not move: its `Waiter` is pinned, and unlinks it when dropped. A forgotten
//!    waiter's memory stays valid, and nothing in a node points back at the list.
//! 3. A node in a list is touched only through a [`Queue`], which exists only under that list's lock. A node outside
//!    belongs to its `Waiter` alone, so the store of `OUTSIDE` is the last touch by anyone else.
//! 4. A lane's bookmark is a node in that lane.

use core::marker::PhantomPinned;
use core::mem::ManuallyDrop;
use core::ops::{Deref, DerefMut};
use core::ptr::{self, NonNull};
use core::task::Waker;

use intrusive_collections::{LinkedList, LinkedListLink, UnsafeRef, intrusive_adapter};

use crate::sync::UnsafeCell;
use crate::sync::atomic::{AtomicUsize, Ordering};

const OUTSIDE: usize = usize::MAX;

intrusive_adapter!(ByLink<P> = UnsafeRef<Node<P>>: Node<P> { link => LinkedListLink });

/// One line of waiters.
pub(super) struct Lane<P> {
    /// Only forgotten waiters can be left in it at the end, and those need no unlinking.
    nodes: ManuallyDrop<LinkedList<ByLink<P>>>,
    len: usize,
    bookmark: Option<NonNull<Node<P>>>,
}

// SAFETY: a lane only points at nodes, which are `Sync`.
unsafe impl<P: Send> Send for Lane<P> {}

impl<P> Lane<P> {
    pub(super) const fn new() -> Self {
        Self { nodes: ManuallyDrop::new(LinkedList::new(ByLink::NEW)), len: 0, bookmark: None }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }
}

pub(super) struct Node<P> {
    link: LinkedListLink,
    /// Only ever loaded and stored, which every target can do.
    lane: AtomicUsize,
    contents: UnsafeCell<Contents<P>>,
    _pinned: PhantomPinned,
}

pub(super) struct Contents<P> {
    pub(super) payload: P,
    /// Taken out whenever the node is unlinked.
    waker: ManuallyDrop<Option<Waker>>,
}

// SAFETY: a node owns its payload, and its pointers are followed only under the lock (invariant 3).
unsafe impl<P: Send> Send for Node<P> {}
// SAFETY: as in a mutex, one thread at a time reaches the contents (invariant 3).
unsafe impl<P: Send> Sync for Node<P> {}

impl<P> Node<P> {
    #[inline]
    pub(super) fn new(payload: P) -> Self {
        let contents = UnsafeCell::new(Contents { payload, waker: ManuallyDrop::new(None) });
        Self { link: LinkedListLink::new(), lane: AtomicUsize::new(OUTSIDE), contents, _pinned: PhantomPinned }
    }

    #[inline]
    pub(super) fn is_queued(&self) -> bool {
        self.lane.load(Ordering::Acquire) != OUTSIDE
    }

    /// # Safety
    ///
    /// For all of `'a`, the node is alive and the caller has the only access to it that invariant 3 allows.
    #[inline]
    pub(super) unsafe fn contents<'a>(node: NonNull<Self>) -> &'a mut Contents<P> {
        // SAFETY: the caller's promise.
        unsafe { (*node.as_ptr()).contents.with_mut(|contents| &mut *contents) }
    }
}

/// The wakers that one hold of the lock has taken out. Dropping this deals with each, even if another panics.
#[derive(Default)]
pub(super) struct Afterwards {
    wake: WakeOnDrop,
    discard: Option<Waker>,
}

#[derive(Default)]
struct WakeOnDrop(Option<Waker>);

impl Drop for WakeOnDrop {
    #[inline]
    fn drop(&mut self) {
        if let Some(waker) = self.0.take() {
            waker.wake();
        }
    }
}

/// The waiters, in `LANES` lines that are each first come, first served. Every operation is O(1).
///
/// One hold of the lock wakes one waiter at most.
pub(crate) struct Queue<'a, P, const LANES: usize = 1> {
    lanes: &'a mut [Lane<P>; LANES],
    afterwards: &'a mut Afterwards,
}

impl<'a, P, const LANES: usize> Queue<'a, P, LANES> {
    #[inline]
    pub(super) fn new(lanes: &'a mut [Lane<P>; LANES], afterwards: &'a mut Afterwards) -> Self {
        Self { lanes, afterwards }
    }

    #[inline]
    pub(crate) fn len(&self, lane: usize) -> usize {
        self.lanes[lane].len
    }

    /// The payload of the waiter who has been in `lane` longest.
    #[inline]
    pub(crate) fn front(&mut self, lane: usize) -> Option<&mut P> {
        self.payload_of(self.first(lane))
    }

    /// The payload of the waiter behind the front one.
    #[inline]
    pub(crate) fn second(&mut self, lane: usize) -> Option<&mut P> {
        self.payload_of(self.after(self.first(lane), lane))
    }

    /// Wakes the front waiter, who stays in line.
    #[inline]
    pub(crate) fn wake_front(&mut self, lane: usize) {
        self.wake(self.first(lane));
    }

    /// The payload of the waiter that [`wake_next`](Self::wake_next) last reached, unless anyone has left since.
    #[inline]
    pub(crate) fn bookmark(&mut self, lane: usize) -> Option<&mut P> {
        self.payload_of(self.lanes[lane].bookmark)
    }

    #[inline]
    pub(crate) fn clear_bookmark(&mut self, lane: usize) {
        self.lanes[lane].bookmark = None;
    }

    /// Wakes the waiter behind the bookmark, or with none behind the front, and moves the bookmark to it.
    #[inline]
    pub(crate) fn wake_next(&mut self, lane: usize) -> Option<&mut P> {
        let next = self.after(self.lanes[lane].bookmark.or(self.first(lane)), lane);
        self.lanes[lane].bookmark = next;
        self.wake(next);
        self.payload_of(next)
    }

    /// Takes the front waiter out of line and wakes it. It then finds what was left in its payload.
    #[inline]
    pub(crate) fn pop_front(&mut self, lane: usize) {
        if let Some(node) = self.first(lane) {
            self.wake(Some(node));
            self.unlink(node, lane);
        }
    }

    #[inline]
    fn first(&self, lane: usize) -> Option<NonNull<Node<P>>> {
        self.lanes[lane].nodes.front().get().map(NonNull::from)
    }

    /// `node` is in `lane`.
    #[inline]
    fn after(&self, node: Option<NonNull<Node<P>>>, lane: usize) -> Option<NonNull<Node<P>>> {
        // SAFETY: every caller passes the lane's front or its bookmark (invariant 4).
        unsafe { self.lanes[lane].nodes.cursor_from_ptr(node?.as_ptr()) }.peek_next().get().map(NonNull::from)
    }

    /// `node` is in one of the lanes, or is the node of the `Place` that holds this queue.
    #[inline]
    fn contents(&mut self, node: NonNull<Node<P>>) -> &mut Contents<P> {
        // SAFETY: such a node is alive (invariant 2), the lock is held, and `&mut self` allows one borrow at a time.
        unsafe { Node::contents(node) }
    }

    #[inline]
    fn payload_of(&mut self, node: Option<NonNull<Node<P>>>) -> Option<&mut P> {
        Some(&mut self.contents(node?).payload)
    }

    #[inline]
    fn wake(&mut self, node: Option<NonNull<Node<P>>>) {
        if let Some(waker) = node.and_then(|node| self.contents(node).waker.take()) {
            debug_assert!(self.afterwards.wake.0.is_none(), "one hold of the lock wakes one waiter");
            self.afterwards.wake.0 = Some(waker);
        }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    fn unlink(&mut self, node: NonNull<Node<P>>, lane: usize) {
        let lane = &mut self.lanes[lane];
        (lane.len, lane.bookmark) = (lane.len - 1, None);
        // SAFETY: both callers found the node in this lane. Its owner may free it once the store is seen, and it is
        // not touched after that.
        unsafe {
            lane.nodes.cursor_mut_from_ptr(node.as_ptr()).remove();
            (*node.as_ptr()).lane.store(OUTSIDE, Ordering::Release);
        }
    }
}

/// The [`Queue`] as one waiter sees it.
pub(crate) struct Place<'a, P, const LANES: usize = 1> {
    queue: Queue<'a, P, LANES>,
    node: &'a Node<P>,
}

impl<'a, P, const LANES: usize> Place<'a, P, LANES> {
    /// # Safety
    ///
    /// `node` is pinned in a `Waiter` that is borrowed exclusively, and that belongs to the list of `queue`.
    #[inline]
    pub(super) unsafe fn new(queue: Queue<'a, P, LANES>, node: &'a Node<P>) -> Self {
        Self { queue, node }
    }

    /// This waiter's payload.
    #[inline]
    pub(crate) fn own(&mut self) -> &mut P {
        &mut self.own_contents().payload
    }

    #[inline]
    pub(crate) fn is_queued(&self) -> bool {
        self.node.is_queued()
    }

    /// How many are ahead of this waiter in `lane`, or would be if it joined, counting no further than 2.
    #[inline]
    pub(crate) fn rank(&self, lane: usize) -> usize {
        self.queue.lanes[lane].nodes.iter().take(2).take_while(|node| !ptr::eq(*node, self.node)).count()
    }

    #[inline]
    pub(crate) fn is_last(&self, lane: usize) -> bool {
        self.queue.lanes[lane].nodes.back().get().is_some_and(|last| ptr::eq(last, self.node))
    }

    /// Notes whom to wake, and joins the back of `lane` unless already in line.
    ///
    /// This may clone `waker`, which may panic, so call it while the guarded state is consistent.
    #[inline]
    pub(crate) fn wait(&mut self, lane: usize, waker: &Waker) {
        let noted = &mut self.own_contents().waker;
        if !noted.as_ref().is_some_and(|noted| noted.will_wake(waker)) {
            let stale = noted.replace(waker.clone());
            self.discard(stale);
        }
        if self.is_queued() {
            return;
        }
        let list = &mut self.queue.lanes[lane];
        // SAFETY: the node stays alive and in place until it is unlinked (invariant 2).
        list.nodes.push_back(unsafe { UnsafeRef::from_raw(self.node) });
        list.len += 1;
        self.node.lane.store(lane, Ordering::Relaxed);
    }

    /// Steps out of line, and says whether this waiter was in it.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn leave(&mut self) -> bool {
        let lane = self.node.lane.load(Ordering::Relaxed);
        if lane >= LANES {
            return false;
        }
        let stale = self.own_contents().waker.take();
        self.discard(stale);
        self.queue.unlink(NonNull::from(self.node), lane);
        true
    }

    #[inline]
    fn own_contents(&mut self) -> &mut Contents<P> {
        self.queue.contents(NonNull::from(self.node))
    }

    #[inline]
    fn discard(&mut self, stale: Option<Waker>) {
        if stale.is_some() {
            debug_assert!(self.queue.afterwards.discard.is_none(), "one hold of the lock discards one waker");
            self.queue.afterwards.discard = stale;
        }
    }
}

impl<'a, P, const LANES: usize> Deref for Place<'a, P, LANES> {
    type Target = Queue<'a, P, LANES>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.queue
    }
}

impl<P, const LANES: usize> DerefMut for Place<'_, P, LANES> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.queue
    }
}
