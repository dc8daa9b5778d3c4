//! The pool beside tokio's and async-lock's semaphores.

use std::future::poll_fn;
use std::hint::black_box;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::{join_all, join3};
use paceline::{LocalLock, Pool};
use paceline_tests::bench::{Sample, Table, block_on, time};
use smol::future::yield_now;
use tokio::runtime::{Builder, Runtime};

type Tokio = tokio::sync::Semaphore;
type AsyncLock = async_lock::Semaphore;

const ROUNDS: u64 = 100_000;
const TASKS: u64 = 256;
/// Enough that a round in which one thread happens to do most of the work does not decide a row.
const TURNS: u64 = 1_000;
/// Enough that reading the clock adds under half a nanosecond to each.
const CANCELS: usize = 100;

/// What the three have in common.
trait Slots: Send + Sync + 'static {
    fn new(slots: usize) -> Self;
    fn wait(&self) -> impl Future<Output = impl Send> + Send;
}

impl Slots for Pool {
    fn new(slots: usize) -> Self {
        Self::new(slots)
    }
    fn wait(&self) -> impl Future<Output = impl Send> + Send {
        self.acquire(1)
    }
}

impl Slots for Tokio {
    fn new(slots: usize) -> Self {
        Self::new(slots)
    }
    fn wait(&self) -> impl Future<Output = impl Send> + Send {
        self.acquire()
    }
}

impl Slots for AsyncLock {
    fn new(slots: usize) -> Self {
        Self::new(slots)
    }
    fn wait(&self) -> impl Future<Output = impl Send> + Send {
        self.acquire()
    }
}

fn repeat<T>(mut operation: impl FnMut() -> T) -> Sample {
    time(ROUNDS, || (0..ROUNDS).for_each(|_| drop(operation())))
}

fn repeat_async<F: Future>(mut operation: impl FnMut() -> F) -> Sample {
    let work = async {
        for _ in 0..ROUNDS {
            operation().await;
        }
    };
    time(ROUNDS, || block_on(work))
}

fn free_slot() {
    let mut table = Table::new("Pool with a free slot: acquire and release");
    let (pool, tokio, async_lock) = &(Pool::new(8), Tokio::new(8), AsyncLock::new(8));
    let local = &Pool::<LocalLock>::with_lock(8);
    let on_tokio = &mut || repeat_async(|| black_box(tokio).acquire());
    let on_async_lock = &mut || repeat_async(|| black_box(async_lock).acquire());
    for (label, ours) in [
        ("acquire", &mut (|| repeat_async(|| black_box(pool).acquire(1))) as &mut dyn FnMut() -> Sample),
        ("run", &mut || repeat_async(|| black_box(pool).run(async {}))),
        ("acquire, LocalLock", &mut || repeat_async(|| black_box(local).acquire(1))),
    ] {
        table.row(label, &mut [("paceline", ours), ("tokio", on_tokio), ("async-lock", on_async_lock)]);
    }
    table.row(
        "try_acquire",
        &mut [
            ("paceline", &mut || repeat(|| black_box(pool).try_acquire(1).unwrap())),
            ("tokio", &mut || repeat(|| black_box(tokio).try_acquire().unwrap())),
            ("async-lock", &mut || repeat(|| black_box(async_lock).try_acquire().unwrap())),
        ],
    );
}

fn other_ways_in() {
    let mut table = Table::new("Pool: other ways in");
    let (pool, tokio, async_lock) = &(Arc::new(Pool::new(8)), Arc::new(Tokio::new(8)), Arc::new(AsyncLock::new(8)));
    table.row(
        "acquire_owned",
        &mut [
            ("paceline", &mut || repeat_async(|| black_box(pool).acquire_owned(1))),
            ("tokio", &mut || repeat_async(|| black_box(tokio).clone().acquire_owned())),
            ("async-lock", &mut || repeat_async(|| black_box(async_lock).acquire_arc())),
        ],
    );
    table.row(
        "a weight of 5",
        &mut [
            ("paceline", &mut || repeat_async(|| black_box(pool).acquire(5))),
            ("tokio", &mut || repeat_async(|| black_box(tokio).acquire_many(5))),
        ],
    );
    let _held = (pool.try_acquire(8), tokio.try_acquire_many(8), [(); 8].map(|()| async_lock.try_acquire()));
    let mut refusals = |label| {
        table.row(
            label,
            &mut [
                ("paceline", &mut || repeat(|| assert!(black_box(&**pool).try_acquire(1).is_err()))),
                ("tokio", &mut || repeat(|| assert!(black_box(&**tokio).try_acquire().is_err()))),
                ("async-lock", &mut || repeat(|| assert!(black_box(&**async_lock).try_acquire().is_none()))),
            ],
        );
    };
    refusals("a refusal");
    let mut waiters = pin!(join3(pool.acquire(1), tokio.acquire(), async_lock.acquire()));
    assert!(waiters.as_mut().now_or_never().is_none());
    refusals("a refusal, while others wait");
}

/// No limit and no lock, only what any fair hand-over costs the executor: a waker kept, its wake, and a second poll.
struct Floor;

impl Slots for Floor {
    fn new(_: usize) -> Self {
        Self
    }
    fn wait(&self) -> impl Future<Output = impl Send> + Send {
        let mut woken = false;
        poll_fn(move |cx| {
            if std::mem::replace(&mut woken, true) {
                return Poll::Ready(());
            }
            let kept = cx.waker().clone();
            kept.wake();
            Poll::Pending
        })
    }
}

/// Every task takes a slot, yields once while it holds it, and asks again.
fn crowd<S: Slots>(runtime: &Runtime) -> Sample {
    let slots = Arc::new(S::new(8));
    let task = |slots: Arc<S>| async move {
        for _ in 0..TURNS {
            let _permit = slots.wait().await;
            yield_now().await;
        }
    };
    let tasks = async { join_all((0..TASKS).map(|_| tokio::spawn(task(slots.clone())))).await };
    time(TASKS * TURNS, || assert!(runtime.block_on(tasks).iter().all(Result::is_ok)))
}

fn crowded() {
    let mut table = Table::new("Pool of 8 and 256 tasks: one turn, the executor's work included");
    let runtimes = [
        ("1 thread", Builder::new_current_thread().build()),
        ("2 threads", Builder::new_multi_thread().worker_threads(2).build()),
    ];
    for (label, runtime) in runtimes {
        let runtime = &runtime.unwrap();
        table.row(
            label,
            &mut [
                ("paceline", &mut || crowd::<Pool>(runtime)),
                ("tokio", &mut || crowd::<Tokio>(runtime)),
                ("async-lock (unfair)", &mut || crowd::<AsyncLock>(runtime)),
            ],
        );
        table.row(&format!("{label}, no pool: two polls a turn"), &mut [("floor", &mut || crowd::<Floor>(runtime))]);
    }
}

/// Times the cancelling of waiters in lines of `waiters`, oldest first: of whole short lines, or the middle of a long one.
fn cancel<S: Slots>(waiters: usize) -> Sample {
    // A real task's waker, since dropping one costs an atomic operation.
    let waker = block_on(poll_fn(|cx| Poll::Ready(cx.waker().clone())));
    let stays_in_line = |waiter: Pin<&mut Option<_>>| {
        assert!(Future::poll(waiter.as_pin_mut().unwrap(), &mut Context::from_waker(&waker)).is_pending());
    };
    let pools = Vec::from_iter((0..(20 * CANCELS).div_ceil(waiters)).map(|_| S::new(1)));
    let _held = Vec::from_iter(pools.iter().map(|slots| block_on(slots.wait())));
    let mut all = Vec::from_iter(pools.iter().flat_map(|slots| (0..waiters).map(|_| Box::pin(Some(slots.wait())))));
    all.iter_mut().for_each(|waiter| stays_in_line(waiter.as_mut()));
    let middle = all.len() / 2;
    let batches = all[middle..].chunks_exact_mut(CANCELS).take(10).map(|batch| {
        // Polled again, so that they are in the cache however long the line is.
        batch.iter_mut().for_each(|waiter| stays_in_line(waiter.as_mut()));
        time(CANCELS as u64, || batch.iter_mut().for_each(|waiter| waiter.set(None)))
    });
    batches.min_by_key(|sample| sample.elapsed).unwrap()
}

fn cancelling() {
    let mut table = Table::new("Pool: cancel one waiter");
    let mutex = std::sync::Mutex::new(());
    table.row("no pool: one hold of a mutex", &mut [("floor", &mut || repeat(|| black_box(&mutex).lock()))]);
    for waiters in [1, 10, 100_000] {
        table.row(
            &format!("a line of {waiters}"),
            &mut [
                ("paceline", &mut || cancel::<Pool>(waiters)),
                ("tokio", &mut || cancel::<Tokio>(waiters)),
                ("async-lock", &mut || cancel::<AsyncLock>(waiters)),
            ],
        );
    }
}

fn main() {
    free_slot();
    other_ways_in();
    crowded();
    cancelling();
}
