//! The queue of tasks that have been woken, and the wakers that feed it.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::task::Wake;
use alloc::vec::Vec;
use core::task::Waker;

use fastrand::Rng;
use spin::mutex::SpinMutex;

/// Names one task. Keys are used again, serials never, so a late wake reaches no other task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TaskId {
    pub key: usize,
    pub serial: u64,
}

pub(super) struct ReadyQueue(SpinMutex<State>);

struct State {
    queue: VecDeque<TaskId>,
    /// For each key, the serial of its latest task and whether that is in the queue.
    tasks: Vec<(u64, bool)>,
    serial: u64,
    shuffle: Option<Rng>,
}

impl ReadyQueue {
    /// First in, first out, or in the order that `shuffle` draws.
    pub fn new(shuffle: Option<Rng>) -> Arc<Self> {
        Arc::new(Self(SpinMutex::new(State { queue: VecDeque::new(), tasks: Vec::new(), serial: 0, shuffle })))
    }

    /// Queues a new task under `key`, and gives its waker.
    #[inline]
    pub fn admit(self: &Arc<Self>, key: usize) -> (TaskId, Waker) {
        let state = &mut *self.0.lock();
        state.serial += 1;
        let id = TaskId { key, serial: state.serial };
        state.tasks.resize(state.tasks.len().max(key + 1), (0, false));
        state.tasks[key] = (id.serial, true);
        state.queue.push_back(id);
        (id, Arc::new(Bell { id, queue: self.clone() }).into())
    }

    /// Shows `look` the first `count` in the queue.
    pub fn peek(&self, count: usize, look: impl FnMut(&TaskId)) {
        self.0.lock().queue.iter().take(count).for_each(look);
    }

    #[inline]
    pub fn pop(&self) -> Option<TaskId> {
        let State { queue, tasks, shuffle, .. } = &mut *self.0.lock();
        let id = match shuffle {
            // Drawn as a `u32`, so that a seed gives one order on every platform.
            Some(rng) if queue.len() > 1 => queue.swap_remove_back(rng.u32(..queue.len() as u32) as usize),
            _ => queue.pop_front(),
        }?;
        let (latest, queued) = &mut tasks[id.key];
        *queued &= *latest != id.serial;
        Some(id)
    }
}

/// What a task's waker points to.
struct Bell {
    id: TaskId,
    queue: Arc<ReadyQueue>,
}

impl Wake for Bell {
    #[inline]
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    #[inline]
    fn wake_by_ref(self: &Arc<Self>) {
        let State { queue, tasks, .. } = &mut *self.queue.0.lock();
        if tasks[self.id.key] == (self.id.serial, false) {
            tasks[self.id.key].1 = true;
            queue.push_back(self.id);
        }
    }
}
