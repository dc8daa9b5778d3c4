//! Jobs on other threads, in both host adapters. Jobs meet through channels, so no test depends on how long they take.

use std::future::pending;
use std::panic::{AssertUnwindSafe, panic_any};
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryStreamExt, future};
use paceline::Limit;
use paceline::prelude::*;
use smol::channel;
use tokio::runtime::{Builder, Runtime};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq)]
struct Payload(u32);

fn runtime() -> Runtime {
    Builder::new_multi_thread().worker_threads(2).build().unwrap()
}

macro_rules! on_adapter {
    ($name:ident, $adapter:ident, $block_on:expr) => {
        mod $name {
            use $adapter::{spawn, spawn_blocking};

            use super::*;

            fn block_on<T>(future: impl Future<Output = T>) -> T {
                $block_on(future)
            }

            #[test]
            fn results_keep_their_order_and_jobs_their_limit() {
                static RUNNING: AtomicUsize = AtomicUsize::new(0);
                fn work(number: u64) -> u64 {
                    assert!(RUNNING.fetch_add(1, SeqCst) < 3);
                    thread::sleep(Duration::from_micros(number * 37 % 500));
                    RUNNING.fetch_sub(1, SeqCst);
                    number
                }
                let tasks = (0..100).parallel_map_ordered(3, |number| spawn(async move { work(number) }));
                let blocking = (0..100).parallel_map_ordered(3, |number| spawn_blocking(move || work(number)));
                assert_eq!(block_on(tasks.collect::<Vec<_>>()), Vec::from_iter(0..100));
                assert_eq!(block_on(blocking.collect::<Vec<_>>()), Vec::from_iter(0..100));
            }

            #[test]
            fn tasks_run_on_two_cores_at_once() {
                static ARRIVED: AtomicUsize = AtomicUsize::new(0);
                let cores = thread::available_parallelism().unwrap().get().min(2);
                let meet = move |_| async move {
                    ARRIVED.fetch_add(1, SeqCst);
                    let start = std::time::Instant::now();
                    while ARRIVED.load(SeqCst) < cores && start.elapsed() < PATIENCE {
                        thread::sleep(Duration::from_millis(1));
                    }
                    ARRIVED.load(SeqCst)
                };
                let seen = block_on((0..cores).parallel_map(cores, |core| spawn(meet(core))).collect::<Vec<_>>());
                assert_eq!(seen, vec![cores; cores]);
            }

            #[test]
            fn a_slow_consumer_stops_the_source() {
                let (started, starts) = channel::unbounded();
                block_on(async {
                    let job = |number: u32| {
                        let started = started.clone();
                        spawn(async move { started.try_send(number).unwrap() })
                    };
                    let mut map = pin!((0..).parallel_map_ordered(Limit::new(2).window(5), job));
                    map.keep_running(starts.clone().take(5).count()).await;
                    map.keep_running(smol::Timer::after(Duration::from_millis(30))).await;
                });
                assert!(starts.is_empty());
            }

            #[test]
            fn a_job_that_is_never_polled_never_starts() {
                let (ran, runs) = mpsc::channel();
                let also_ran = ran.clone();
                block_on(async {
                    let jobs = (spawn(async move { ran.send(()) }), spawn_blocking(move || also_ran.send(())));
                    smol::Timer::after(Duration::from_millis(30)).await;
                    drop(jobs);
                });
                assert_eq!(runs.try_recv(), Err(mpsc::TryRecvError::Disconnected));
            }

            #[test]
            fn dropping_the_map_aborts_its_tasks() {
                let (alive, signs) = channel::unbounded();
                block_on(async {
                    let mut map = Box::pin((0..9).parallel_map(3, move |_| {
                        let alive = alive.clone();
                        spawn(async move {
                            alive.try_send(()).unwrap();
                            pending::<()>().await;
                        })
                    }));
                    map.as_mut().keep_running(signs.clone().take(3).count()).await;
                    drop(map);
                    // The channel closes once every task has been dropped, while the runtime is still there.
                    let closed = paceline_smol::SmolClock::new().timeout(PATIENCE, signs.recv()).await;
                    assert_eq!(closed, Ok(Err(channel::RecvError)));
                });
            }

            #[test]
            fn a_blocking_job_that_has_begun_runs_on() {
                let (step, steps) = channel::unbounded();
                let gate = Arc::new(Barrier::new(2));
                let job_gate = gate.clone();
                block_on(async {
                    let job = spawn_blocking(move || {
                        step.try_send("begun").unwrap();
                        job_gate.wait();
                        step.try_send("ended").unwrap();
                    });
                    drop(future::select(Box::pin(job), pin!(steps.recv())).await);
                    gate.wait();
                    assert_eq!(steps.recv().await, Ok("ended"));
                });
            }

            #[test]
            fn an_error_ends_a_map_of_endless_tasks() {
                let job =
                    |number| spawn(async move { if number == 2 { Err::<(), u32>(number) } else { pending().await } });
                assert_eq!(block_on((0..9).try_parallel_map(3, job).try_collect::<Vec<()>>()), Err(2));
            }

            #[test]
            fn a_panic_reaches_the_caller_with_its_payload() {
                let work = |number| {
                    if number == 3 {
                        panic_any(Payload(number))
                    }
                };
                let tasks = (0..9).parallel_map(2, |number| spawn(async move { work(number) })).count().boxed_local();
                let blocking = (0..9).parallel_map(2, |n| spawn_blocking(move || work(n))).count().boxed_local();
                for map in [tasks, blocking] {
                    let payload = block_on(AssertUnwindSafe(map).catch_unwind()).unwrap_err();
                    assert_eq!(payload.downcast_ref(), Some(&Payload(3)));
                }
                assert_eq!(block_on(spawn(async { 7 })), 7);
            }
        }
    };
}

on_adapter!(on_tokio, paceline_tokio, |future| runtime().block_on(future));
on_adapter!(on_smol, paceline_smol, smol::block_on);

#[test]
fn tokio_cancels_a_blocking_job_that_is_still_queued() {
    let runtime = Builder::new_current_thread().max_blocking_threads(1).build().unwrap();
    let ((open, gate), (ran, runs)) = (mpsc::channel(), mpsc::channel());
    runtime.block_on(async {
        let first = tokio::task::spawn_blocking(move || gate.recv());
        assert_eq!(paceline_tokio::spawn_blocking(move || ran.send(())).now_or_never(), None);
        open.send(()).unwrap();
        first.await.unwrap().unwrap();
    });
    assert_eq!(runs.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
}

/// A job whose runtime has shut down under it.
fn orphan() -> impl Future<Output = ()> + Send {
    let mut job = Box::pin(paceline_tokio::spawn(pending()));
    assert_eq!(runtime().block_on(async { job.as_mut().now_or_never() }), None);
    job
}

#[test]
#[should_panic = "runtime shut down before a spawned job finished"]
fn a_caller_that_outlives_tokio_is_told_so() {
    smol::block_on(orphan());
}

#[test]
fn a_task_that_outlives_its_jobs_runtime_ends_with_the_cause() {
    let other = runtime();
    let error = other.block_on(other.spawn(orphan())).unwrap_err();
    assert!(error.to_string().contains("runtime shut down"), "{error}");
}
