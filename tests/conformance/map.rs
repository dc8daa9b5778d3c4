use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::future::ready;
use std::pin::pin;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use paceline::Inline;
use paceline::prelude::*;
use paceline_tests::{Rig, conformance};
use tokio::sync::Mutex;

conformance! {
    every_clock: [
        an_item_is_pulled_only_when_its_job_can_start,
        a_wider_window_hides_a_slow_job,
        a_full_window_stops_the_source,
        jobs_run_on_during_a_body,
        jobs_run_on_behind_a_full_stage,
        a_lock_shared_by_jobs_and_body_does_not_deadlock,
        the_plain_form_carries_on_past_errors,
        a_failure_drops_running_jobs,
        running_jobs_can_be_told_to_finish,
        an_ordered_failure_waits_for_earlier_results,
        inline_storage_keeps_order_and_limit,
    ],
    virtual_time: [
        the_limit_sets_the_total_time,
        the_window_sets_the_cost_of_stragglers,
        a_slow_loop_does_not_drain_the_map,
        a_pending_source_does_not_hold_back_results,
    ],
}

async fn the_limit_sets_the_total_time(rig: Rig<impl Clock>) {
    assert_eq!((0..100).parallel_map(10, |_| rig.sleep(200)).count().await, 100);
    rig.assert_now(2_000);
    assert_eq!((0..100).parallel_map(1, |_| rig.sleep(200)).count().await, 100);
    rig.assert_now(2_000 + 20_000);
}

async fn an_item_is_pulled_only_when_its_job_can_start(rig: Rig<impl Clock>) {
    let calls = RefCell::new(Vec::new());
    let map = (0..10).parallel_map(rig.limit(2), |_| {
        calls.borrow_mut().push(rig.elapsed());
        rig.sleep(10)
    });
    assert_eq!(calls.borrow().len(), 0);
    map.count().await;
    rig.assert_times(&calls.take(), &[0, 0, 10, 10, 20, 20, 30, 30, 40, 40]);
}

async fn a_wider_window_hides_a_slow_job(rig: Rig<impl Clock>) {
    for (window, end) in [(2, 120), (4, 110), (6, 100)] {
        let rig = rig.restarted();
        let jobs = [100, 10, 10, 10, 10, 10].into_iter().enumerate();
        let map = jobs.parallel_map_ordered(rig.limit(2).window(window), |(id, millis)| rig.after(millis, id));
        assert_eq!(map.collect::<Vec<_>>().await, [0, 1, 2, 3, 4, 5]);
        rig.assert_now(end);
    }
}

async fn the_window_sets_the_cost_of_stragglers(rig: Rig<impl Clock>) {
    for (window, end) in [(16, 110_020), (512, 20_080), (1_024, 19_300)] {
        let rig = rig.restarted();
        let job = |id| rig.after(if id % 100 == 0 { 1_000 } else { 20 }, id);
        let ids: Vec<_> = (0..10_000).parallel_map_ordered(rig.limit(16).window(window), job).collect().await;
        assert!(ids.into_iter().eq(0..10_000));
        rig.assert_now(end);
    }
}

async fn a_full_window_stops_the_source(rig: Rig<impl Clock>) {
    let pulled = Cell::new(0);
    let source = (1..).inspect(|&count| pulled.set(count));
    let mut map = source.parallel_map_ordered(rig.limit(1).window(3), |_| rig.sleep(10));
    map.keep_running(rig.sleep(1_000)).await;
    assert_eq!((pulled.get(), map.running(), map.waiting()), (3, 0, 3));
}

/// Job 0 sleeps 5 ms; jobs 1 and 2 sleep 10 ms twice, and note when they end.
async fn two_step_job(rig: &Rig<impl Clock>, id: u32, ends: &RefCell<Vec<Duration>>) {
    if id == 0 {
        return rig.sleep(5).await;
    }
    rig.sleep(10).await;
    rig.sleep(10).await;
    ends.borrow_mut().push(rig.elapsed());
}

async fn jobs_run_on_during_a_body(rig: Rig<impl Clock>) {
    let ends = RefCell::default();
    (0..3).parallel_map(rig.limit(3), |id| two_step_job(&rig, id, &ends)).for_each(|()| rig.sleep(100)).await;
    rig.assert_times(&ends.take(), &[20, 20]);

    let rig = rig.restarted();
    let map = (0..3).try_parallel_map_ordered(Inline::<3>::new(), |id| {
        futures_util::FutureExt::never_error(two_step_job(&rig, id, &ends))
    });
    map.try_for_each(|()| rig.after(100, Ok::<_, Infallible>(()))).await.unwrap();
    rig.assert_times(&ends.take(), &[20, 20]);
}

async fn jobs_run_on_behind_a_full_stage(rig: Rig<impl Clock>) {
    let ends = RefCell::default();
    let first = (0..3).parallel_map(rig.limit(3), |id| two_step_job(&rig, id, &ends));
    assert_eq!(first.parallel_map(rig.limit(1), |()| rig.sleep(100)).count().await, 3);
    rig.assert_times(&ends.take(), &[20, 20]);
    rig.assert_now(305);
}

async fn a_lock_shared_by_jobs_and_body_does_not_deadlock(rig: Rig<impl Clock>) {
    let lock = Mutex::new(());
    let hold = || async {
        let _held = lock.lock().await;
        rig.sleep(10).await;
    };
    (0..2).parallel_map(rig.limit(2), |_| hold()).for_each(|()| hold()).await;
    rig.assert_now(40);

    let mut map = pin!((0..2).parallel_map(Inline::<2>::new(), |_| hold()));
    while let Some(()) = map.next().await {
        map.keep_running(hold()).await;
    }
    rig.assert_now(80);
}

async fn a_slow_loop_does_not_drain_the_map(rig: Rig<impl Clock>) {
    // `StreamExt::for_each` is a plain `next` loop.
    StreamExt::for_each((0..100).parallel_map(4, |_| rig.sleep(90)), |()| rig.sleep(30)).await;
    rig.assert_now(3_090);
    StreamExt::for_each((0..100).parallel_map_ordered(Inline::<4>::new(), |_| rig.sleep(90)), |()| rig.sleep(30)).await;
    rig.assert_now(2 * 3_090);
}

/// Runs `results` to its end, and gives each item and when it came.
async fn timed<T>(rig: &Rig<impl Clock>, results: impl stream::Stream<Item = T>) -> (Vec<T>, Vec<Duration>) {
    results.map(|item| (item, rig.elapsed())).unzip().await
}

async fn the_plain_form_carries_on_past_errors(rig: Rig<impl Clock>) {
    let jobs = [(30, Ok(0)), (10, Err(1)), (20, Ok(2))].into_iter();
    let map = jobs.parallel_map_ordered(rig.limit(3), |(millis, result)| rig.after(millis, result));
    let (results, times) = timed(&rig, map).await;
    assert_eq!(results, [Ok(0), Err(1), Ok(2)]);
    rig.assert_times(&times, &[30, 30, 30]);
}

const SECOND_FAILS: [(u64, Result<u32, u32>); 5] = [(100, Ok(0)), (10, Err(1)), (1, Ok(2)), (1, Ok(3)), (1, Ok(4))];

async fn a_failure_drops_running_jobs(rig: Rig<impl Clock>) {
    let (started, lock) = (Cell::new(0), Mutex::new(()));
    let mut map = SECOND_FAILS.into_iter().try_parallel_map(rig.limit(2), |(millis, result)| {
        started.set(started.get() + 1);
        let held = lock.try_lock();
        // On real time a stall could let job 0 end first.
        let job = rig.after(if result.is_ok() && !rig.exact { u64::MAX } else { millis }, result);
        async move { (job.await, held).0 }
    });
    assert_eq!(map.next().await, Some(Err(1)));
    rig.assert_now(10);
    assert!(lock.try_lock().is_ok(), "job 0 still holds its lock");
    assert_eq!((map.next().await, started.get()), (None, 2));
}

async fn running_jobs_can_be_told_to_finish(rig: Rig<impl Clock>) {
    let map = SECOND_FAILS.into_iter().try_parallel_map(rig.limit(2), |(millis, result)| rig.after(millis, result));
    let (results, times) = timed(&rig, map.finish_running()).await;
    assert_eq!(results, [Ok(0), Err(1)]);
    rig.assert_times(&times, &[100, 100]);
}

async fn an_ordered_failure_waits_for_earlier_results(rig: Rig<impl Clock>) {
    let jobs = [(30, Ok(0)), (10, Err(1)), (u64::MAX, Ok(2)), (1, Ok(3))].into_iter();
    let map = jobs.try_parallel_map_ordered(rig.limit(3), |(millis, result)| rig.after(millis, result));
    let (results, times) = timed(&rig, map).await;
    assert_eq!(results, [Ok(0), Err(1)]);
    rig.assert_times(&times, &[30, 30]);
}

async fn inline_storage_keeps_order_and_limit(rig: Rig<impl Clock>) {
    let (running, peak) = (&Cell::new(0), &Cell::new(0));
    let map = stream::iter([40, 10, 10, 10, 10, 10]).parallel_map_ordered(Inline::<2, 8>::new(), |millis| {
        let job = rig.after(millis, millis);
        async move {
            running.set(running.get() + 1);
            peak.set(peak.get().max(running.get()));
            (job.await, running.set(running.get() - 1)).0
        }
    });
    assert_eq!(map.collect::<Vec<_>>().await, [40, 10, 10, 10, 10, 10]);
    assert_eq!(peak.get(), 2);
    rig.assert_now(50);
}

async fn a_pending_source_does_not_hold_back_results(rig: Rig<impl Clock>) {
    let source = stream::iter([0, 100]).then(|millis| rig.after(millis, millis));
    let (_, times) = timed(&rig, source.parallel_map(4, |_| rig.sleep(10)).parallel_map(4, ready)).await;
    rig.assert_times(&times, &[10, 110]);
}
