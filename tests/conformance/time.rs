use std::future::pending;
use std::time::Duration;

use futures_util::FutureExt;
use paceline::{Clock, Instant, TimedOut};
use paceline_tests::{Rig, conformance, ms};

conformance! {
    every_clock: [
        sleeps_add_up,
        no_sleep_ends_early,
        a_passed_deadline_is_ready_at_once,
        the_longest_timeout_lets_the_job_end,
        a_far_deadline_does_not_fire,
        a_job_that_ends_just_at_the_limit_has_made_it,
    ],
}

async fn sleeps_add_up(rig: Rig<impl Clock>) {
    rig.sleep(10).await;
    rig.sleep(20).await;
    rig.assert_now(30);
}

async fn no_sleep_ends_early(rig: Rig<impl Clock>) {
    for nanos in [1, 999, 1_001, 900_000, 1_000_001] {
        let deadline = rig.clock.now() + Duration::from_nanos(nanos);
        rig.clock.sleep_until(deadline).await;
        assert!(rig.clock.now() >= deadline);
    }
}

async fn a_passed_deadline_is_ready_at_once(rig: Rig<impl Clock>) {
    for deadline in [Instant::ZERO, rig.clock.now()] {
        assert_eq!(rig.clock.sleep_until(deadline).now_or_never(), Some(()));
    }
}

async fn the_longest_timeout_lets_the_job_end(rig: Rig<impl Clock>) {
    assert_eq!(rig.clock.timeout(Duration::MAX, rig.sleep(10)).await, Ok(()));
    rig.assert_now(10);
}

async fn a_far_deadline_does_not_fire(rig: Rig<impl Clock>) {
    for deadline in [Instant::NEVER, Instant::from_nanos(u64::MAX - 1)] {
        assert_eq!(rig.clock.timeout(ms(5), rig.clock.sleep_until(deadline)).await, Err(TimedOut));
    }
    assert_eq!(rig.clock.timeout(Duration::ZERO, pending::<()>()).await, Err(TimedOut));
    rig.assert_now(10);
}

async fn a_job_that_ends_just_at_the_limit_has_made_it(rig: Rig<impl Clock>) {
    assert_eq!(rig.clock.timeout(ms(10), rig.sleep(10)).await, Ok(()));
    rig.assert_now(10);
}
