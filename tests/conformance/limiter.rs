use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::time::Duration;

use futures_util::future::{join, join_all, poll_immediate};
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use paceline::{
    AcquireError, Clock, InlineKeyedBuckets, InlineWindow, KeyedBuckets, Limiter, MultiLimiter, Pool, QuantaClock,
    Quota, Rate, Rule, StrictWindow, TokenBucket,
};
use paceline_tests::{Rig, conformance, ms};

conformance! {
    every_clock: [
        a_burst_goes_at_once_and_the_rest_at_the_rate,
        a_window_lets_its_limit_go_each_period,
        a_small_cost_does_not_pass_a_large_one,
        cancelled_waiters_cost_nothing,
        too_large_a_cost_is_refused_at_once_and_takes_nothing,
        a_waiter_that_is_never_polled_holds_nobody_up,
        a_pause_holds_a_full_bucket_back,
        closing_refuses_those_who_wait,
        a_call_counts_from_when_it_finishes,
        the_tightest_of_several_limits_decides,
        each_key_has_its_own_line,
        a_rate_finer_than_the_timers_is_not_exceeded,
    ],
    virtual_time: [
        a_bucket_inside_a_pool_paces_the_starts,
        the_burst_decides_how_many_go_at_first,
        a_third_of_a_second_does_not_drift,
        six_hundred_million_a_second_is_exact,
        a_new_rate_applies_to_a_waiter,
        waiters_that_thaw_do_not_go_together,
        a_rate_finer_than_the_timers_is_reached,
        a_thousand_waiters_need_few_polls,
    ],
}

/// When each of `costs`, all asked for now, is granted.
async fn grants(rig: &Rig<impl Clock>, limiter: impl Limiter, costs: &[u64]) -> Vec<Duration> {
    let order = RefCell::new(Vec::new());
    let call = async |(index, &cost)| {
        assert!(limiter.acquire(cost).await.is_ok());
        order.borrow_mut().push(index);
        rig.elapsed()
    };
    let times = join_all(costs.iter().enumerate().map(call)).await;
    assert!(order.take().is_sorted());
    times
}

fn one_each(millis: u64) -> Rate {
    Rate::new(1, ms(millis))
}

async fn a_burst_goes_at_once_and_the_rest_at_the_rate(rig: Rig<impl Clock>) {
    let step = if rig.exact { 1000 } else { 10 };
    let bucket = TokenBucket::new(one_each(step), 5, &rig.clock);
    rig.assert_times(&grants(&rig, bucket, &[1; 10]).await, &[0, 0, 0, 0, 0, 1, 2, 3, 4, 5].map(|steps| steps * step));
}

async fn a_window_lets_its_limit_go_each_period(rig: Rig<impl Clock>) {
    let period = if rig.exact { 10_000 } else { 20 };
    let (rate, right) = (Rate::new(2, ms(period)), [0, 0, period, period, 2 * period]);
    rig.assert_times(&grants(&rig, StrictWindow::new(rate, &rig.clock), &[1; 5]).await, &right);
    let rig = rig.restarted();
    rig.assert_times(&grants(&rig, InlineWindow::<_, 2>::new(rate, rig.clock), &[1; 5]).await, &right);
}

async fn a_small_cost_does_not_pass_a_large_one(rig: Rig<impl Clock>) {
    let bucket = TokenBucket::empty(one_each(10), 5, &rig.clock);
    rig.assert_times(&grants(&rig, bucket, &[5, 1, 2]).await, &[50, 60, 80]);
}

async fn cancelled_waiters_cost_nothing(rig: Rig<impl Clock>) {
    let step = if rig.exact { 1000 } else { 100 };
    let bucket = TokenBucket::empty(one_each(step), 1, &rig.clock);
    let impatient = join_all([(); 10].map(|()| rig.clock.timeout(ms(step / 10), bucket.acquire(1))));
    assert_eq!(join(impatient, bucket.acquire(1)).await.1, Ok(()));
    rig.assert_now(step);
}

async fn too_large_a_cost_is_refused_at_once_and_takes_nothing(rig: Rig<impl Clock>) {
    let bucket = TokenBucket::new(Rate::per_second(1), 5, &rig.clock);
    assert_eq!(bucket.acquire(5000).now_or_never(), Some(Err(AcquireError::TooLarge { asked: 5000, most: 5 })));
    assert_eq!(bucket.available(), 5);
}

async fn a_waiter_that_is_never_polled_holds_nobody_up(rig: Rig<impl Clock>) {
    let step = if rig.exact { 1000 } else { 20 };
    let bucket = TokenBucket::empty(one_each(step), 1, &rig.clock);
    let mut frozen = pin!(bucket.acquire(1));
    // On real time the token may be there already, if this thread was held up.
    assert!(poll_immediate(&mut frozen).await.is_none() || !rig.exact);
    let times = grants(&rig, &bucket, &[1; 3]).await;
    assert!(times[2] >= ms(3 * step));
    assert!(!rig.exact || times[2] <= ms(4 * step + 2), "{times:?}");
}

async fn a_pause_holds_a_full_bucket_back(rig: Rig<impl Clock>) {
    let bucket = TokenBucket::new(one_each(10), 2, &rig.clock);
    bucket.pause_for(ms(30));
    bucket.pause_for(ms(5));
    // A waiter may be credited with the clock's slack.
    let third = if rig.exact { 40 - rig.clock.slack().as_millis() as u64 } else { 30 };
    rig.assert_times(&grants(&rig, bucket, &[1; 3]).await, &[30, 30, third]);
}

async fn closing_refuses_those_who_wait(rig: Rig<impl Clock>) {
    let bucket = TokenBucket::empty(Rate::new(1, Duration::MAX), 1, &rig.clock);
    let waiters = join_all([(); 3].map(|()| bucket.acquire(1)));
    let (outcomes, ()) = join(waiters, rig.sleep(10).map(|()| bucket.close())).await;
    assert_eq!(outcomes, [Err(AcquireError::Closed); 3]);
    rig.assert_now(10);
}

async fn a_call_counts_from_when_it_finishes(rig: Rig<impl Clock>) {
    let window = StrictWindow::new(Rate::new(2, ms(20)), &rig.clock);
    let call = async |millis| {
        let _in_flight = window.begin(1).await.unwrap();
        let start = rig.elapsed();
        rig.sleep(millis).await;
        start
    };
    rig.assert_times(&join_all([50, 5, 30, 1].map(call)).await, &[0, 0, 25, 70]);
}

async fn the_tightest_of_several_limits_decides(rig: Rig<impl Clock>) {
    let rules = [Rule::window(Rate::new(2, ms(10))), Rule::window(Rate::new(5, ms(60)))];
    let times = grants(&rig, MultiLimiter::new(rules, &rig.clock), &[1; 8]).await;
    rig.assert_times(&times, &[0, 0, 10, 10, 20, 60, 60, 70]);
}

async fn each_key_has_its_own_line(rig: Rig<impl Clock>) {
    let quota = |&millis: &u64| Quota::new(one_each(millis), 1);
    let heap = KeyedBuckets::new(2, quota, &rig.clock);
    let (fast, slow) = join(grants(&rig, heap.for_key(&10), &[1; 3]), grants(&rig, heap.for_key(&25), &[1; 3])).await;
    rig.assert_times(&[fast, slow].concat(), &[0, 10, 20, 0, 25, 50]);

    let rig = rig.restarted();
    let inline = InlineKeyedBuckets::<_, _, 2>::new(quota, rig.clock);
    let (fast, slow) =
        join(grants(&rig, inline.for_key(&10), &[1; 3]), grants(&rig, inline.for_key(&25), &[1; 3])).await;
    rig.assert_times(&[fast, slow].concat(), &[0, 10, 20, 0, 25, 50]);
}

async fn a_rate_finer_than_the_timers_is_not_exceeded(rig: Rig<impl Clock>) {
    let bucket = TokenBucket::new(Rate::per_second(10_000), 1, &rig.clock);
    for _ in 0..=300 {
        bucket.acquire(1).await.unwrap();
    }
    rig.assert_now(30);
}

async fn a_bucket_inside_a_pool_paces_the_starts(rig: Rig<impl Clock>) {
    let (pool, bucket) = (Pool::new(3), TokenBucket::new(Rate::per_second(1), 5, &rig.clock));
    let job = async || {
        bucket.acquire(1).await.unwrap();
        rig.after(500, rig.elapsed()).await
    };
    let starts = join_all([(); 10].map(|()| async {
        let _slot = pool.acquire(1).await.unwrap();
        job().await
    }));
    rig.assert_times(&starts.await, &[0, 0, 0, 500, 500, 1000, 2000, 3000, 4000, 5000]);
}

async fn the_burst_decides_how_many_go_at_first(rig: Rig<impl Clock>) {
    for (burst, right) in [(2, [0, 0, 5, 10, 15]), (1, [0, 5, 10, 15, 20])] {
        let rig = rig.restarted();
        let bucket = TokenBucket::new(Rate::new(2, ms(10_000)), burst, rig.clock);
        rig.assert_times(&grants(&rig, bucket, &[1; 5]).await, &right.map(|seconds| seconds * 1000));
    }
}

async fn a_third_of_a_second_does_not_drift(rig: Rig<impl Clock>) {
    let bucket = TokenBucket::empty(Rate::per_second(3), 5, &rig.clock);
    let mut times = Vec::new();
    while rig.elapsed() < ms(10_000) {
        rig.sleep(1).await;
        times.extend(bucket.try_acquire(1).ok().map(|()| rig.elapsed()));
    }
    rig.assert_times(&times[..3], &[334, 667, 1000]);
    assert_eq!(times.len(), 30);
}

async fn six_hundred_million_a_second_is_exact(rig: Rig<impl Clock>) {
    let bucket = TokenBucket::empty(Rate::per_second(600_000_000), 600_000_000, &rig.clock);
    rig.sleep(500).await;
    assert_eq!(bucket.available(), 300_000_000);
    assert_eq!(bucket.try_acquire(300_000_000), Ok(()));
    assert!(bucket.try_acquire(1).is_err());
}

async fn a_new_rate_applies_to_a_waiter(rig: Rig<impl Clock>) {
    let bucket = TokenBucket::empty(Rate::per_second(1), 10, &rig.clock);
    let change = rig.sleep(1000).map(|()| bucket.set_rate(Rate::per_second(4)));
    rig.assert_times(&join(grants(&rig, &bucket, &[5]), change).await.0, &[2000]);
}

async fn waiters_that_thaw_do_not_go_together(rig: Rig<impl Clock>) {
    let bucket = TokenBucket::empty(Rate::per_second(1), 1, &rig.clock);
    let times = RefCell::new(Vec::new());
    let take = async || {
        bucket.acquire(1).await.unwrap();
        times.borrow_mut().push(rig.elapsed());
    };
    let mut frozen = pin!(join_all([(); 5].map(|()| take())));
    assert!(poll_immediate(&mut frozen).await.is_none());
    let other = async {
        while rig.elapsed() < ms(30_000) {
            take().await;
        }
    };
    join(rig.sleep(20_000).then(|()| frozen), other).await;

    let times = times.take();
    assert!(times[0] <= ms(6002) && times.len() >= 25, "{times:?}");
    assert!(times.windows(2).all(|pair| pair[1] - pair[0] + rig.clock.slack() >= ms(1000)), "{times:?}");
}

async fn a_rate_finer_than_the_timers_is_reached(rig: Rig<impl Clock>) {
    let rate = Rate::per_second(10_000);
    let bucket = TokenBucket::new(rate, 1, &rig.clock);
    let keyed = KeyedBuckets::new(1, move |_| Quota::new(rate, 1), &rig.clock);
    for _ in 0..=10_000 {
        bucket.acquire(1).await.unwrap();
    }
    rig.assert_now(1000);
    for _ in 0..=5_000 {
        keyed.acquire("host", 1).await.unwrap();
    }
    rig.assert_now(1500);
}

async fn a_thousand_waiters_need_few_polls(rig: Rig<impl Clock>) {
    for per_second in [3, 1000, 30_000] {
        let bucket = TokenBucket::empty(Rate::per_second(per_second), 1, &rig.clock);
        let polls = Cell::new(0);
        let waiter = async |index: usize| {
            let mut acquire = pin!(bucket.acquire(1));
            let counted = std::future::poll_fn(|cx| {
                polls.set(polls.get() + 1);
                acquire.as_mut().poll(cx)
            });
            counted.await.map(|()| index).unwrap()
        };
        let waiters: FuturesUnordered<_> = (0..1000).map(waiter).collect();
        // The unconstrained form keeps tokio's own budget from adding polls.
        assert!(tokio::task::unconstrained(waiters.collect::<Vec<_>>()).await.is_sorted());
        assert!(polls.get() <= 4000, "{} polls at {per_second} a second", polls.get());
    }
}

#[test]
fn a_bucket_on_the_cycle_counter_waits_on_the_timers_that_it_wraps() {
    paceline_tests::runners::tokio(async |timers| {
        let rig = Rig::new(QuantaClock::new(timers.clock), false);
        let bucket = TokenBucket::empty(one_each(10), 1, rig.clock);
        rig.assert_times(&grants(&rig, bucket, &[1; 3]).await, &[10, 20, 30]);
        assert!(rig.clock.timeout(ms(5), rig.clock.sleep(Duration::MAX)).await.is_err());
        // The counter keeps to real time, but for its calibration.
        assert!(timers.elapsed() >= ms(30));
    });
}
