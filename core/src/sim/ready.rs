//! The queue of tasks that have been woken, and the wakers that feed it.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::task::Wake;
use core::sync::atomic::{AtomicBool, Ordering};

use fastrand::Rng;
use spin::mutex::SpinMutex;

/// Names one task. Keys are used again, serials never, so a late wake reaches no other task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TaskId {
    pub key: usize,
    pub serial: u64,
}

#[derive(Debug)]
pub(super) struct ReadyQueue(SpinMutex<(VecDeque<TaskId>, Option<Rng>)>);

impl ReadyQueue {
    /// First in, first out, or in the order that `shuffle` draws.
    pub fn new(shuffle: Option<Rng>) -> Arc<Self> {
        Arc::new(Self(SpinMutex::new((VecDeque::new(), shuffle))))
    }

    pub fn pop(&self) -> Option<TaskId> {
        let (queue, shuffle) = &mut *self.0.lock();
        match shuffle {
            // Drawn as a `u32`, so that a seed gives one order on every platform.
            Some(rng) if queue.len() > 1 => queue.swap_remove_back(rng.u32(..queue.len() as u32) as usize),
            _ => queue.pop_front(),
        }
    }
}

/// What a task's waker points to.
#[derive(Debug)]
pub(super) struct Bell {
    pub id: TaskId,
    queued: AtomicBool,
    queue: Arc<ReadyQueue>,
}

impl Bell {
    /// The bell of a new task, which starts in the queue.
    pub fn ringing(id: TaskId, queue: &Arc<ReadyQueue>) -> Arc<Self> {
        let bell = Arc::new(Self { id, queued: AtomicBool::new(false), queue: queue.clone() });
        bell.wake_by_ref();
        bell
    }

    /// Lets the next wake queue the task again.
    pub fn reset(&self) {
        self.queued.swap(false, Ordering::Acquire);
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.queued.swap(true, Ordering::Release) {
            self.queue.0.lock().0.push_back(self.id);
        }
    }
}
