//! The clock at the edges of tokio's timer: shutdown, range, rounding and the task's budget.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use futures_util::FutureExt;
use paceline::{Clock, Instant, TimedOut};
use paceline_tokio::TokioClock;
use tokio::runtime::Builder;

const CLOCK: TokioClock = TokioClock::new();

#[test]
fn shutdown_does_not_pass_for_the_deadline() {
    let runtime = Builder::new_current_thread().enable_time().build().unwrap();
    let mut sleep = Box::pin(CLOCK.sleep(Duration::from_secs(3600)));
    assert_eq!(runtime.block_on(async { sleep.as_mut().now_or_never() }), None);
    drop(runtime);
    let panic = catch_unwind(AssertUnwindSafe(|| sleep.now_or_never())).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("shutdown"));
}

#[tokio::test(start_paused = true)]
async fn a_sleep_beyond_the_timer_wheel_ends_on_time() {
    let (start, span) = (CLOCK.now(), Duration::from_secs(100 * 365 * 86_400));
    CLOCK.sleep(span).await;
    assert_eq!(CLOCK.now() - start, span);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_is_rounded_up_to_a_millisecond() {
    for (nanos, millis) in [(1, 1), (1_000_000, 1), (1_000_001, 2)] {
        let start = CLOCK.now();
        CLOCK.sleep(Duration::from_nanos(nanos)).await;
        assert_eq!(CLOCK.now() - start, Duration::from_millis(millis));
    }
}

#[tokio::test]
async fn a_job_that_always_spends_the_tasks_budget_still_times_out() {
    let busy = poll_fn(|cx| {
        while Box::pin(tokio::task::coop::consume_budget()).poll_unpin(cx).is_ready() {}
        std::task::Poll::<()>::Pending
    });
    assert_eq!(CLOCK.timeout(Duration::from_millis(5), busy).await, Err(TimedOut));
}

#[tokio::test(start_paused = true)]
async fn a_sleep_that_reaches_never_does_not_end() {
    let to_never = Instant::NEVER - CLOCK.now();
    assert_eq!(tokio::time::timeout(to_never * 2, CLOCK.sleep(to_never)).await.ok(), None);
}
