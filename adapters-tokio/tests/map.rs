//! The map among tokio's tasks, locks and budget.

use std::cell::Cell;
use std::future::{poll_fn, ready};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use paceline::Inline;
use paceline::prelude::*;
use paceline_tokio::TokioClock;
use tokio::sync::Mutex;

async fn copy(number: &i32) -> i32 {
    *number
}

async fn try_copy(number: &i32) -> Result<i32, ()> {
    Ok(*number)
}

macro_rules! sum_in_every_mode {
    ($source:expr, $limit:expr) => {{
        let add = |sum, number| ready(sum + number);
        let try_add = |sum, number| ready(Ok(sum + number));
        let (mut by_body, mut by_try_body, mut by_loop) = (0, 0, 0);
        let chain = $source.parallel_map($limit, |number: &i32| ready(number)).parallel_map($limit, copy);
        chain
            .for_each(|number| {
                by_body += number;
                ready(())
            })
            .await;
        let map = $source.try_parallel_map($limit, try_copy);
        map.try_for_each(|number| {
            by_try_body += number;
            ready(Ok(()))
        })
        .await
        .unwrap();
        let mut map = pin!($source.parallel_map($limit, |number: &i32| async move { *number }));
        while let Some(number) = map.next().await {
            by_loop += map.keep_running(ready(number)).await;
        }
        [
            $source.parallel_map($limit, |number: &i32| copy(number)).fold(0, add).await,
            $source.parallel_map_ordered($limit, |number: &i32| copy(number)).fold(0, add).await,
            $source.try_parallel_map($limit, |number: &i32| try_copy(number)).try_fold(0, try_add).await.unwrap(),
            $source.try_parallel_map_ordered($limit, try_copy).try_fold(0, try_add).await.unwrap(),
            by_body,
            by_try_body,
            by_loop,
        ]
    }};
}

#[tokio::test]
async fn a_map_over_borrowed_items_can_be_spawned() {
    let task = tokio::spawn(async {
        let numbers = &[1, 2, 3];
        [
            sum_in_every_mode!(numbers.iter(), 2),
            sum_in_every_mode!(stream::iter(numbers), 2),
            sum_in_every_mode!(numbers.iter(), Inline::<2>::new()),
            sum_in_every_mode!(stream::iter(numbers), Inline::<2>::new()),
        ]
    });
    assert_eq!(task.await.unwrap(), [[6; 7]; 4]);
}

/// How often `jobs` jobs are polled when they all queue for one mutex.
async fn polls_around_one_mutex(jobs: usize, hold: bool) -> usize {
    let (lock, polls) = (&Mutex::new(()), &Cell::new(0));
    let job = |_| async move {
        let mut work = pin!(async {
            let _held = lock.lock().await;
            if hold {
                tokio::task::yield_now().await;
            }
        });
        poll_fn(|cx| {
            polls.set(polls.get() + 1);
            work.as_mut().poll(cx)
        })
        .await;
    };
    assert_eq!((0..jobs).parallel_map(jobs, job).count().await, jobs);
    polls.get()
}

#[tokio::test]
async fn polls_grow_in_step_with_jobs_under_tokios_budget() {
    for hold in [false, true] {
        let (small, large) = (polls_around_one_mutex(10_000, hold).await, polls_around_one_mutex(20_000, hold).await);
        assert!(2 * large <= 5 * small, "{small} polls became {large}");
        assert!(large <= 4 * 20_000, "{large} polls");
    }
}

#[tokio::test]
async fn endless_ready_jobs_let_another_task_run() {
    static RAN: AtomicBool = AtomicBool::new(false);
    tokio::spawn(async { RAN.store(true, Ordering::Relaxed) });
    let alone = (0..).parallel_map(8, ready).take_while(|_| ready(!RAN.load(Ordering::Relaxed))).count().await;
    assert!(alone <= 256, "{alone} jobs ran first");
}

#[tokio::test(start_paused = true)]
async fn a_map_that_moves_wakes_its_new_task() {
    let nap = |millis| TokioClock::new().sleep(Duration::from_millis(millis));
    let mut map = [10, 20, 30].into_iter().parallel_map(3, nap);
    for _ in 0..3 {
        let task = tokio::spawn(async { (map.next().await, map) });
        let result;
        (result, map) = tokio::time::timeout(Duration::from_secs(1), task).await.unwrap().unwrap();
        assert_eq!(result, Some(()));
    }
}

#[tokio::test]
async fn a_timeout_ends_a_job_that_always_spends_tokios_budget() {
    let busy = async {
        loop {
            tokio::task::consume_budget().await;
        }
    };
    assert!(TokioClock::new().timeout(Duration::from_millis(5), busy).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_over_borrowed_items_can_be_spawned() {
    let task = tokio::spawn(async {
        let bucket = paceline::TokenBucket::new(paceline::Rate::per_second(1), 1, TokioClock::new());
        let numbers = &[1, 2, 3];
        let plain: Vec<_> = numbers.iter().rate_limit(&bucket).parallel_map(2, copy).collect().await;
        let costed = stream::iter(numbers).parallel_map(2, copy).rate_limit_by(&bucket, |_| 1);
        (plain, costed.try_collect::<Vec<_>>().await)
    });
    assert_eq!(task.await.unwrap(), (vec![1, 2, 3], Ok(vec![1, 2, 3])));
}
