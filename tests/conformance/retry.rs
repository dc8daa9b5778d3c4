use std::cell::RefCell;
use std::future::{pending, ready};
use std::time::Duration;

use futures_util::future::{join, join_all};
use paceline::{AcquireError, Cause, Clock, GaveUp, Rate, Retry, RetryError, TokenBucket};
use paceline_tests::{Rig, conformance, ms};

conformance! {
    every_clock: [
        delays_double,
        a_mut_self_method_is_retried,
        an_attempt_that_hangs_times_out_and_is_retried,
        the_longest_timeout_and_budget_are_no_limit,
    ],
    virtual_time: [
        the_cap_holds_from_the_first_delay_to_the_hundredth,
        the_budget_ends_retrying_as_soon_as_the_next_attempt_would_miss_it,
        time_in_attempts_counts_against_the_budget,
        a_delay_named_by_the_error_is_waited_in_full,
        every_attempt_takes_a_token,
        the_budget_ends_a_wait_for_tokens_and_the_last_error_is_kept,
        a_refusal_ends_retrying_and_the_last_error_is_kept,
    ],
}

/// When each attempt of an operation that fails after `lasting` ms starts, and the final error.
async fn attempts<C: Clock>(rig: &Rig<C>, retry: Retry<&C>, lasting: u64) -> (Vec<Duration>, RetryError<usize>) {
    let starts = RefCell::new(Vec::new());
    let fail = || async {
        starts.borrow_mut().push(rig.elapsed());
        rig.sleep(lasting).await;
        Err::<(), _>(starts.borrow().len())
    };
    let error = retry.run(fail).await.unwrap_err();
    (starts.into_inner(), error)
}

async fn delays_double(rig: Rig<impl Clock>) {
    let (starts, error) = attempts(&rig, Retry::new(&rig.clock).exponential(ms(50), 2).retries(5).no_jitter(), 0).await;
    rig.assert_times(&starts, &[0, 50, 150, 350, 750, 1_550]);
    assert_eq!(error, RetryError { cause: Cause::Failed(6), reason: GaveUp::OutOfRetries, attempts: 6 });
}

async fn the_cap_holds_from_the_first_delay_to_the_hundredth(rig: Rig<impl Clock>) {
    let retry = Retry::new(&rig.clock).exponential(ms(1_000), 2).cap(ms(10)).retries(100).no_jitter();
    assert_eq!(attempts(&rig, retry, 0).await.0.len(), 101);
    rig.assert_now(1_000);
}

async fn the_budget_ends_retrying_as_soon_as_the_next_attempt_would_miss_it(rig: Rig<impl Clock>) {
    let (starts, error) =
        attempts(&rig, Retry::new(&rig.clock).fixed(ms(4_000)).budget(ms(15_000)).no_jitter(), 0).await;
    rig.assert_times(&starts, &[0, 4_000, 8_000, 12_000]);
    rig.assert_now(12_000);
    assert_eq!(error, RetryError { cause: Cause::Failed(4), reason: GaveUp::OutOfTime, attempts: 4 });
}

async fn time_in_attempts_counts_against_the_budget(rig: Rig<impl Clock>) {
    let retry = Retry::new(&rig.clock).fixed(ms(4_000)).budget(ms(15_000)).no_jitter();
    rig.assert_times(&attempts(&rig, retry, 2_000).await.0, &[0, 6_000, 12_000]);
    rig.assert_now(14_000);
}

async fn a_delay_named_by_the_error_is_waited_in_full(rig: Rig<impl Clock>) {
    let retry = Retry::new(&rig.clock).cap(ms(10)).budget(ms(10_000));
    let (mut named, mut starts) = ([3_000, 2_000, 6_000].into_iter(), Vec::new());
    let fail = || {
        starts.push(rig.elapsed());
        ready(Err::<(), _>(named.next().map(ms)))
    };
    assert_eq!(retry.run(fail).retry_after(|&delay| delay).await.unwrap_err().reason, GaveUp::OutOfTime);
    rig.assert_times(&starts, &[0, 3_000, 5_000]);
    rig.assert_now(5_000);
}

async fn every_attempt_takes_a_token(rig: Rig<impl Clock>) {
    let bucket = TokenBucket::new(Rate::per_second(1), 1, &rig.clock);
    let (rig, retry, starts) = (&rig, Retry::new(&rig.clock).fixed(ms(100)).no_jitter(), &RefCell::new(Vec::new()));
    let fail_once = || {
        let mut outcomes = [Err(()), Ok(())].into_iter();
        move || {
            starts.borrow_mut().push(rig.elapsed());
            ready(outcomes.next().unwrap())
        }
    };
    // The timeout is shorter than the wait for a token, which must not count against it.
    let results = join_all((0..3).map(|_| retry.run(fail_once()).rate_limit(&bucket).timeout(ms(1)))).await;
    assert_eq!(results, [Ok(()); 3]);
    rig.assert_times(&starts.borrow(), &[0, 1_000, 2_000, 3_000, 4_000, 5_000]);
}

async fn the_budget_ends_a_wait_for_tokens_and_the_last_error_is_kept(rig: Rig<impl Clock>) {
    let bucket = TokenBucket::new(Rate::per_second(1), 4, &rig.clock);
    let retry = Retry::new(&rig.clock).budget(ms(1_500));
    let mut run = std::pin::pin!(retry.run(|| ready(Err::<(), _>(503))).rate_limit(&bucket).cost(4));
    let error = run.as_mut().await.unwrap_err();
    assert_eq!(error, RetryError { cause: Cause::Failed(503), reason: GaveUp::OutOfTime, attempts: 1 });
    rig.assert_now(1_500);
    assert_eq!(bucket.waiting(), 0);
}

async fn a_refusal_ends_retrying_and_the_last_error_is_kept(rig: Rig<impl Clock>) {
    let (bucket, retry) = (TokenBucket::new(Rate::per_second(1), 1, &rig.clock), Retry::new(&rig.clock));
    let run = || retry.run(|| ready(Err::<(), _>(503))).rate_limit(&bucket);
    let close = async {
        rig.sleep(500).await;
        bucket.close();
    };
    let reason = GaveUp::Refused(AcquireError::Closed);
    assert_eq!(join(run(), close).await.0, Err(RetryError { cause: Cause::Failed(503), reason, attempts: 1 }));
    assert_eq!(run().await, Err(RetryError { cause: Cause::NotTried, reason, attempts: 0 }));
    rig.assert_now(500);
}

async fn a_mut_self_method_is_retried(rig: Rig<impl Clock>) {
    struct Sensor {
        reads: u8,
    }
    impl Sensor {
        async fn read(&mut self) -> Result<u8, ()> {
            self.reads += 1;
            if self.reads <= 2 { Err(()) } else { Ok(21) }
        }
    }

    let (retry, mut sensor) = (Retry::new(&rig.clock).fixed(ms(10)).no_jitter(), Sensor { reads: 0 });
    assert_eq!(retry.run_with(&mut sensor, async |sensor| (sensor.read().await, sensor)).await, Ok(21));
    rig.assert_now(20);
    assert_eq!(sensor.reads, 3);
}

async fn an_attempt_that_hangs_times_out_and_is_retried(rig: Rig<impl Clock>) {
    let retry = Retry::new(&rig.clock).fixed(ms(5)).retries(2).no_jitter();
    let error = retry.run(pending::<Result<(), ()>>).when(|()| false).timeout(ms(10)).await.unwrap_err();
    assert_eq!(error, RetryError { cause: Cause::TimedOut, reason: GaveUp::OutOfRetries, attempts: 3 });
    rig.assert_now(40);
}

async fn the_longest_timeout_and_budget_are_no_limit(rig: Rig<impl Clock>) {
    let retry = Retry::new(&rig.clock).fixed(ms(5)).budget(Duration::MAX).no_jitter();
    let job = || async {
        rig.sleep(10).await;
        if rig.elapsed() < ms(20) { Err(()) } else { Ok(()) }
    };
    assert_eq!(retry.run(job).timeout(Duration::MAX).await, Ok(()));
    assert!(if rig.exact { rig.elapsed() == ms(25) } else { rig.elapsed() >= ms(20) });
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_borrows_can_be_spawned() {
    struct Client(usize);
    impl Client {
        async fn send(&mut self, body: &str) -> Result<usize, ()> {
            self.0 += 1;
            if self.0 < 3 { Err(()) } else { Ok(body.len()) }
        }
    }
    // The error is not `Send`, which must not matter.
    async fn measure(text: &str) -> Result<usize, Box<dyn std::error::Error>> {
        Ok(text.len())
    }

    let task = tokio::spawn(async {
        let (clock, text, mut client) = (paceline_tokio::TokioClock::new(), String::from("four"), Client(0));
        let retry = Retry::new(&clock);
        let shared = retry.run(|| measure(&text)).when(|_| !text.is_empty()).timeout(ms(5)).await.unwrap();
        let bucket = TokenBucket::new(Rate::per_second(10), 1, &clock);
        let counters = paceline::observe::Counters::new();
        let watched = paceline::observe::Watch::new(&clock, &counters).limiter(&bucket);
        let exclusive =
            retry.run_with(&mut client, async |client| (client.send(&text).await, client)).rate_limit(&watched);
        shared + exclusive.on_retry(|setback| assert!(setback.attempts() < text.len() as u32)).await.unwrap()
    });
    assert_eq!(task.await.unwrap(), 8);
}
