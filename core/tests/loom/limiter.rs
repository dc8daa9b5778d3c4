//! Racing acquires, on both the shortcut and the line. Timers never fire here, so every wake is the limiter's own.

use std::future::{Pending, pending};
use std::time::Duration;

use loom::sync::atomic::{AtomicU64, Ordering::Relaxed};
use paceline::{AcquireError, Clock, Instant, MultiLimiter, Rate, Rule, StrictWindow, TokenBucket};

use crate::{Task, block_on, model, race};

/// A clock that moves only when told, and orders nothing.
#[derive(Default)]
pub struct ByHand(AtomicU64);

impl ByHand {
    pub fn advance(&self, seconds: u64) {
        self.0.fetch_add(seconds, Relaxed);
    }
}

impl Clock for ByHand {
    type Sleep = Pending<()>;

    fn now(&self) -> Instant {
        // A write, so that the reading is never stale.
        Instant::ZERO + Duration::from_secs(self.0.fetch_add(0, Relaxed))
    }

    fn sleep_until(&self, _: Instant) -> Pending<()> {
        pending()
    }
}

type Bucket = TokenBucket<ByHand>;

/// A bucket that earns a token a second and has `tokens` left. The first grant has opened its shortcut.
fn bucket(burst: u64, tokens: u64) -> Bucket {
    let bucket = TokenBucket::new(Rate::per_second(1), burst, ByHand::default());
    bucket.try_acquire(burst - tokens).unwrap();
    bucket
}

fn take(bucket: &Bucket) -> bool {
    bucket.try_acquire(1).is_ok()
}

pub fn granted(outcomes: Vec<bool>) -> usize {
    outcomes.into_iter().filter(|&granted| granted).count()
}

#[test]
fn racing_takers_get_exactly_the_tokens_there_are() {
    model(|threads| {
        let bucket = bucket(3, 2);
        assert_eq!(granted(race!(threads; take(&bucket), take(&bucket), take(&bucket))), 2);
    });
}

#[test]
fn a_take_that_races_the_lock_is_counted() {
    model(|threads| {
        let bucket = bucket(5, 3);
        assert_eq!(granted(race!(threads; take(&bucket), (bucket.charge(1), take(&bucket)).1)), 2);
        assert_eq!(bucket.available(), 0);
    });
}

#[test]
fn a_take_never_mixes_two_publications() {
    model(|threads| {
        let bucket = bucket(4, 3);
        bucket.clock().advance(1);
        // This leaves the same deficit as at the start, counted from a later moment.
        let republish = || (bucket.charge(0), take(&bucket)).1;
        let take_later = || (bucket.clock().advance(1), take(&bucket)).1;
        assert_eq!(granted(race!(threads; take_later(), republish())), 2);
        let left = bucket.available();
        assert!(left == 2 || left == 3, "{left} tokens are left");
    });
}

#[test]
fn a_stale_reading_refuses_no_token_that_is_there() {
    model(|threads| {
        let bucket = bucket(2, 2);
        let take_later = || (bucket.clock().advance(10), take(&bucket)).1;
        assert_eq!(granted(race!(threads; take(&bucket), take_later())), 2);
    });
}

#[test]
fn a_take_that_races_a_new_rate_pays_one_whole_token() {
    model(|threads| {
        let bucket = bucket(4, 3);
        let speed_up = || (bucket.set_rate(Rate::per_second(60)), take(&bucket)).1;
        assert_eq!(granted(race!(threads; take(&bucket), speed_up())), 2);
        assert_eq!(bucket.available(), 1);
    });
}

#[test]
fn a_refund_reaches_a_waiter_who_is_just_joining() {
    model(|threads| {
        let (bucket, task) = (bucket(2, 0), Task::new());
        let first = task.queue(bucket.acquire(1));
        race!(threads; (bucket.refund(2), task.resume(first).unwrap()).1, block_on(bucket.acquire(1)).unwrap());
        assert_eq!((bucket.available(), bucket.waiting()), (0, 0));
    });
}

#[test]
fn a_cancel_that_races_a_refund_passes_the_token_on() {
    model(|threads| {
        let (bucket, task) = (bucket(1, 0), Task::new());
        let first = Task::new().queue(bucket.acquire(1));
        let second = task.queue(bucket.acquire(1));
        let refund_and_barge = || (bucket.refund(1), assert!(!take(&bucket))).1;
        race!(threads; drop(first), refund_and_barge(), task.resume(second).unwrap());
    });
}

#[test]
fn a_refund_that_races_a_cancel_is_heard_behind_frozen_waiters() {
    model(|threads| {
        let (bucket, task) = (bucket(4, 0), Task::new());
        let [_first, second, _third] = [(); 3].map(|()| Task::new().queue(bucket.acquire(1)));
        let _last = task.queue(bucket.acquire(1));
        race!(threads; drop(second), bucket.refund(4));
        task.resume(async {});
    });
}

#[test]
fn closing_answers_everyone() {
    model(|threads| {
        let bucket = bucket(1, 0);
        let wait = || assert_eq!(block_on(bucket.acquire(1)), Err(AcquireError::Closed));
        race!(threads; wait(), wait(), bucket.close());
    });
}

#[test]
fn racing_calls_do_not_overfill_a_window() {
    model(|threads| {
        let window = StrictWindow::new(Rate::per_second(2), ByHand::default());
        let call = || window.try_begin(1).is_ok();
        assert_eq!(granted(race!(threads; call(), call(), call())), 2);
        window.clock().advance(2);
        assert_eq!(window.available(), 2);
    });
}

#[test]
fn racing_calls_take_from_every_limit_or_from_none() {
    model(|threads| {
        let rules = [Rule::bucket(Rate::per_second(1), 3), Rule::bucket(Rate::per_second(1), 10)];
        let limits = MultiLimiter::new(rules, ByHand::default());
        let call = || limits.try_acquire([1, 4]).is_ok();
        assert_eq!(granted(race!(threads; call(), call(), call())), 2);
        assert_eq!(limits.available(), [1, 2]);
    });
}
