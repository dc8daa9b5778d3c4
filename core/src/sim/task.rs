//! Spawned tasks: where they are kept, and the handles to them.

use alloc::boxed::Box;
use alloc::rc::{Rc, Weak};
use alloc::sync::Arc;
use core::cell::{Cell, RefCell, RefMut};
use core::pin::Pin;
use core::task::{Context, Poll, Waker};

use slab::Slab;

use super::ready::{ReadyQueue, TaskId};
use super::running::{Outcome, Run, Running};
use crate::debug::debug_by_name;

/// The key that is kept for the future given to `run`.
const MAIN: usize = 0;

/// About how many tasks stay in the processor's cache.
const CACHED: usize = 512;

pub(super) struct Tasks {
    /// A slot is empty while its task is being polled, so that the task can spawn and abort.
    slots: RefCell<Slab<(u64, Option<Boxed>)>>,
    pub ready: Arc<ReadyQueue>,
}

type Boxed = Pin<Box<dyn Run>>;

impl Tasks {
    pub fn new(ready: Arc<ReadyQueue>) -> Rc<Self> {
        Rc::new(Self { slots: RefCell::new(Slab::from_iter([(MAIN, (0, None))])), ready })
    }

    pub fn len(&self) -> usize {
        self.slots.borrow().len() - 1
    }

    /// Queues the future that the caller of `run` holds.
    pub fn admit_main(&self) -> (TaskId, Waker) {
        self.ready.admit(MAIN)
    }

    fn insert<F: Future + 'static>(&self, future: F, outcome: Rc<Outcome<F::Output>>) -> TaskId {
        let mut slots = self.slots.borrow_mut();
        let (id, waker) = self.ready.admit(slots.vacant_key());
        slots.insert((id.serial, Some(Box::pin(Running { waker, future, outcome }))));
        id
    }

    /// The task's slot, unless the task is gone.
    #[inline]
    fn slot(&self, id: TaskId) -> Option<RefMut<'_, Option<Boxed>>> {
        let slot = RefMut::filter_map(self.slots.borrow_mut(), |slots| {
            slots.get_mut(id.key).filter(|(serial, _)| *serial == id.serial).map(|(_, slot)| slot)
        });
        slot.ok()
    }

    /// The caller drops the task, since its destructor may come back here.
    fn remove(&self, id: TaskId) -> Option<Boxed> {
        self.slot(id)?;
        self.slots.borrow_mut().remove(id.key).1
    }

    /// Fetches the woken tasks of a large simulation together, so that their cache misses overlap.
    #[inline]
    pub fn fetch_woken(&self) {
        let slots = self.slots.borrow();
        if slots.len() > CACHED {
            self.ready.peek(CACHED, |id| {
                if let Some((_, Some(task))) = slots.get(id.key) {
                    task.fetch();
                }
            });
        }
    }

    /// Polls the task once, and tells whether it was still there.
    #[inline]
    pub fn poll(&self, id: TaskId) -> bool {
        let Some(mut task) = self.slot(id).and_then(|mut slot| slot.take()) else { return false };
        if task.as_mut().run() {
            self.remove(id);
        } else if let Some(mut slot) = self.slot(id) {
            *slot = Some(task);
        }
        true
    }
}

/// Spawns onto a [`Sim`](super::Sim) from inside its tasks. It does not keep the simulation alive.
#[derive(Clone, Debug)]
pub struct Spawner(pub(super) Weak<Tasks>);

impl Spawner {
    /// As [`Sim::spawn`](super::Sim::spawn). If the simulation is gone, `future` is dropped.
    pub fn spawn<F: Future + 'static>(&self, future: F) -> Task<F::Output> {
        let outcome = Rc::new(Outcome { value: Cell::new(None), waiter: Cell::new(None) });
        let id = self.0.upgrade().map(|tasks| tasks.insert(future, outcome.clone()));
        Task { id, tasks: self.0.clone(), outcome }
    }
}

/// A spawned task, and a future of its output. Dropping it lets the task run on.
pub struct Task<T> {
    id: Option<TaskId>,
    tasks: Weak<Tasks>,
    outcome: Rc<Outcome<T>>,
}

impl<T> Task<T> {
    /// The output, if the task has ended and it has not been taken.
    pub fn try_take(&mut self) -> Option<T> {
        self.outcome.value.take()
    }

    /// Drops the task's future now, or when it next yields if it aborts itself.
    pub fn abort(self) {
        if let Some((tasks, id)) = self.tasks.upgrade().zip(self.id) {
            tasks.remove(id);
        }
    }
}

impl<T> Future for Task<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let Some(output) = self.try_take() else {
            self.outcome.waiter.set(Some(cx.waker().clone()));
            return Poll::Pending;
        };
        Poll::Ready(output)
    }
}

debug_by_name!([T] Task<T>);
