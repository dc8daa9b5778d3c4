//! The map, on the simulator and polled by hand.

#[path = "../common/caused.rs"]
mod caused;
mod drops;
mod model;
mod polling;
mod rate_limit;
mod surface;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Wake, Waker};

/// A task that only counts its wakes.
#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

struct Task {
    wakes: Arc<Wakes>,
    waker: Waker,
}

impl Task {
    fn new() -> Self {
        let wakes = Arc::<Wakes>::default();
        Self { waker: wakes.clone().into(), wakes }
    }

    fn cx(&self) -> Context<'_> {
        Context::from_waker(&self.waker)
    }

    /// Whether it was woken since the last call.
    fn woken(&self) -> bool {
        self.wakes.0.swap(0, Ordering::Relaxed) > 0
    }
}

/// Runs `$check` with `$limit` bound to each kind of storage for `$n` jobs.
macro_rules! each_storage {
    ($n:literal, |$limit:ident| $check:expr) => {{
        let $limit = $n as usize;
        $check;
        let $limit = paceline::Limit::new($n).share_task_waker();
        $check;
        let $limit = paceline::Inline::<$n, { 4 * $n }>::new();
        $check;
    }};
}
use each_storage;
