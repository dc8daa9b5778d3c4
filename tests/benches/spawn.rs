//! Spawned jobs beside the usual ways to bound tokio's tasks, and what a second core gains.

use std::hint::black_box;
use std::sync::Arc;

use futures_util::{StreamExt, future, stream};
use paceline::prelude::*;
use paceline_tests::bench::{Sample, Table, time};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

const TASKS: u64 = 10_000;
const COMPUTATIONS: u64 = 32;

async fn job(number: u64) -> u64 {
    black_box(number)
}

fn sum(results: impl StreamExt<Item = u64>) -> impl Future<Output = u64> {
    results.fold(0, |sum, number| future::ready(sum + number))
}

async fn with_paceline(limit: usize) -> u64 {
    sum((0..TASKS).parallel_map(limit, |number| paceline_tokio::spawn(job(number)))).await
}

async fn with_buffer_unordered(limit: usize) -> u64 {
    let tasks = stream::iter(0..TASKS).map(|number| tokio::spawn(job(number)));
    sum(tasks.buffer_unordered(limit).map(Result::unwrap)).await
}

async fn with_join_set(limit: usize) -> u64 {
    let (slots, mut tasks, mut sum) = (Arc::new(Semaphore::new(limit)), JoinSet::new(), 0);
    for number in 0..TASKS {
        let slot = slots.clone().acquire_owned().await.unwrap();
        tasks.spawn(async move {
            let _slot = slot;
            job(number).await
        });
        while let Some(result) = tasks.try_join_next() {
            sum += result.unwrap();
        }
    }
    sum + tasks.join_all().await.into_iter().sum::<u64>()
}

/// Times `work` as a task of `runtime`.
fn round(runtime: &Runtime, work: impl Future<Output = u64> + Send + 'static) -> Sample {
    time(TASKS, || assert_eq!(runtime.block_on(runtime.spawn(work)).unwrap(), TASKS * (TASKS - 1) / 2))
}

/// About half a millisecond of arithmetic.
fn compute(seed: u64) -> u64 {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..1_000_000).fold(0, |mixed, _| mixed ^ random.u64(..)) >> 8
}

fn computations<Job: Future<Output = u64>>(job: impl FnMut(u64) -> Job) -> impl Future<Output = u64> {
    sum((0..COMPUTATIONS).parallel_map(4, job))
}

fn main() {
    let one_thread = Builder::new_current_thread().build().unwrap();
    let two_threads = Builder::new_multi_thread().worker_threads(2).build().unwrap();

    let mut table = Table::new("Spawned map, a task");
    for (threads, runtime) in [("1 thread", &one_thread), ("2 threads", &two_threads)] {
        for limit in [8, 256, 4096] {
            table.row(
                &format!("{threads}, limit {limit}"),
                &mut [
                    ("paceline", &mut || round(runtime, with_paceline(limit))),
                    ("buffer_unordered", &mut || round(runtime, with_buffer_unordered(limit))),
                    ("JoinSet", &mut || round(runtime, with_join_set(limit))),
                ],
            );
        }
    }

    let mut table = Table::new("Spawned map, a CPU-bound job");
    let mut speed_up = |label, spawned: &dyn Fn() -> u64| {
        let unspawned = || smol::block_on(computations(|seed| async move { compute(seed) }));
        table.row(
            label,
            &mut [
                ("paceline", &mut || time(COMPUTATIONS, spawned)),
                ("the same map on one core", &mut || time(COMPUTATIONS, unspawned)),
            ],
        );
    };
    speed_up("tokio, `spawn`", &|| {
        two_threads.block_on(computations(|seed| paceline_tokio::spawn(async move { compute(seed) })))
    });
    speed_up("tokio, `spawn_blocking`", &|| {
        two_threads.block_on(computations(|seed| paceline_tokio::spawn_blocking(move || compute(seed))))
    });
    speed_up("smol, `spawn`", &|| {
        smol::block_on(computations(|seed| paceline_smol::spawn(async move { compute(seed) })))
    });
    speed_up("smol, `spawn_blocking`", &|| {
        smol::block_on(computations(|seed| paceline_smol::spawn_blocking(move || compute(seed))))
    });
}
