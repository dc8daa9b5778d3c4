//! Spawned tasks: where they are kept, and the handles to them.

use alloc::boxed::Box;
use alloc::rc::{Rc, Weak};
use alloc::sync::Arc;
use core::cell::{Cell, RefCell};
use core::pin::Pin;
use core::task::{Context, Poll, Waker};

use futures_util::FutureExt;
use slab::Slab;

use super::ready::{ReadyQueue, TaskId};
use crate::debug::debug_by_name;

/// The key that is kept for the future given to `run`.
const MAIN: usize = 0;

pub(super) struct Tasks {
    /// A slot is empty while its task is being polled, so that the task can spawn and abort.
    slots: RefCell<Slab<(u64, Option<Running>)>>,
    pub ready: Arc<ReadyQueue>,
}

struct Running {
    future: Pin<Box<dyn Future<Output = ()>>>,
    waker: Waker,
}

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

    fn insert(&self, future: Pin<Box<dyn Future<Output = ()>>>) -> TaskId {
        let mut slots = self.slots.borrow_mut();
        let (id, waker) = self.ready.admit(slots.vacant_key());
        slots.insert((id.serial, Some(Running { future, waker })));
        id
    }

    /// Swaps the contents of the task's slot, or hands `running` back if the task is gone.
    fn replace(&self, id: TaskId, running: Option<Running>) -> Option<Running> {
        match self.slots.borrow_mut().get_mut(id.key) {
            Some((serial, slot)) if *serial == id.serial => core::mem::replace(slot, running),
            _ => running,
        }
    }

    /// The caller drops the task, since its destructor may come back here.
    fn remove(&self, id: TaskId) -> Option<Running> {
        let mut slots = self.slots.borrow_mut();
        slots.get(id.key).filter(|(serial, _)| *serial == id.serial)?;
        slots.remove(id.key).1
    }

    /// Polls the task once, and tells whether it was still there.
    pub fn poll(&self, id: TaskId) -> bool {
        let Some(mut task) = self.replace(id, None) else { return false };
        match task.future.as_mut().poll(&mut Context::from_waker(&task.waker)) {
            Poll::Ready(()) => self.remove(id),
            Poll::Pending => self.replace(id, Some(task)),
        };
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
        let sender = outcome.clone();
        // Not an `async` block, which would hold room for the future twice.
        let task = Box::pin(future.map(move |output| {
            sender.value.set(Some(output));
            if let Some(waiter) = sender.waiter.take() {
                waiter.wake();
            }
        }));
        Task { id: self.0.upgrade().map(|tasks| tasks.insert(task)), tasks: self.0.clone(), outcome }
    }
}

struct Outcome<T> {
    value: Cell<Option<T>>,
    waiter: Cell<Option<Waker>>,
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
