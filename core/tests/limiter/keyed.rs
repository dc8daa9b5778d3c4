use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use paceline::prelude::*;
use paceline::sim::Sim;
use paceline::{
    InlineKeyedBuckets, KeyTable, KeyedBuckets, KeyedError, KeyedLimiter, Quota, Rate, RateError, TryAcquireError,
};

use crate::{Dial, frozen, ms, not_yet};

const SLOW: Quota = Quota::new(Rate::per_second(1), 1);

#[test]
fn idle_keys_go_away_as_one_other_key_is_used() {
    let clock = Dial::default();
    let keyed = KeyedBuckets::new(usize::MAX, |_| SLOW, &clock);
    (0..10_000).for_each(|key| assert_eq!(keyed.try_acquire(&key, 1), Ok(())));
    drop(frozen(keyed.acquire(&5, 1)));
    assert_eq!(keyed.keys(), 10_000);
    clock.set(ms(5000));
    assert_eq!((keyed.try_acquire(&7, 1), keyed.keys()), (Ok(()), 1));
}

#[test]
fn a_stream_of_new_keys_is_held_in_proportion_to_those_in_use() {
    let clock = Dial::default();
    let keyed = KeyedBuckets::new(usize::MAX, |_| Quota::new(Rate::per_second(1000), 1), &clock);
    for key in 0..50_000 {
        clock.set(Duration::from_micros(key));
        assert_eq!(keyed.try_acquire(&key, 1), Ok(()));
        assert!(keyed.keys() < 8 * 1000);
    }
}

/// A key that counts how often any key is hashed.
#[derive(Clone, PartialEq, Eq)]
struct Counted(u64);

thread_local!(static HASHED: Cell<u64> = const { Cell::new(0) });

impl Hash for Counted {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        HASHED.set(HASHED.get() + 1);
        self.0.hash(hasher);
    }
}

#[test]
fn at_the_cap_each_idle_key_makes_room_for_one_at_little_cost() {
    let clock = Dial::default();
    let keyed = KeyedBuckets::new(10_000, |_| SLOW, &clock);
    for key in 0..40_000 {
        clock.set(Duration::from_micros(100 * key));
        assert_eq!(keyed.try_acquire(&Counted(key), 1), Ok(()));
        if key >= 10_000 {
            let refusal = KeyedError::TooManyKeys { max_keys: 10_000 };
            assert_eq!(keyed.try_acquire(&Counted(u64::MAX), 1), Err(refusal));
            assert_eq!(keyed.try_acquire(&Counted(key), 1), not_yet(1000).map_err(KeyedError::Bucket));
        }
    }
    assert!(HASHED.get() < 40_000 * 15, "{}", HASHED.get());
}

fn a_key_with_a_waiter_is_kept(keyed: KeyedLimiter<impl KeyTable<Key = u8>, &Dial>, clock: &Dial) {
    assert_eq!(keyed.try_acquire(&1, 1), Ok(()));
    let waiter = frozen(keyed.acquire(&1, 1));
    clock.set(ms(60_000));
    assert_eq!(keyed.acquire(&2, 1).now_or_never(), Some(Err(KeyedError::TooManyKeys { max_keys: 1 })));
    assert_eq!(waiter.now_or_never(), Some(Ok(())));
    assert!(keyed.try_acquire(&2, 1).is_err());
    clock.set(ms(61_000));
    assert_eq!(keyed.try_acquire(&2, 1), Ok(()));
    assert_eq!(keyed.acquire_within(&2, 1, ms(999)).now_or_never(), Some(not_yet(1000).map_err(KeyedError::Bucket)));
}

#[test]
fn a_key_is_not_forgotten_while_someone_waits() {
    let (first, second) = (Dial::default(), Dial::default());
    a_key_with_a_waiter_is_kept(KeyedBuckets::new(1, |_| SLOW, &first), &first);
    a_key_with_a_waiter_is_kept(InlineKeyedBuckets::<_, _, 1>::new(|_| SLOW, &second), &second);
}

#[test]
fn a_change_of_tier_takes_effect_with_no_free_burst() {
    for someone_waited in [false, true] {
        let (clock, paid) = (Dial::default(), Arc::new(AtomicBool::new(false)));
        let tier = {
            let paid = paid.clone();
            move |_: &str| Quota::new(Rate::per_minute(if paid.load(Ordering::Relaxed) { 6000 } else { 1 }), 10)
        };
        let keyed = KeyedBuckets::new(1, tier, &clock);
        assert_eq!(keyed.try_acquire("ada", 10), Ok(()));
        if someone_waited {
            drop(frozen(keyed.acquire("ada", 1)));
        }
        paid.store(true, Ordering::Relaxed);
        assert_eq!(keyed.try_acquire("ada", 1), not_yet(10).map_err(KeyedError::Bucket));
        clock.set(ms(100));
        assert_eq!(keyed.try_acquire("ada", 10), Ok(()));
    }
}

#[test]
fn threads_share_each_bucket_and_the_cap_exactly() {
    let keyed = KeyedBuckets::new(500, |_| Quota::new(Rate::per_second(1), 4), Sim::new().clock());
    let granted: usize = std::thread::scope(|scope| {
        let take = || (0..3000).filter(|call| keyed.try_acquire(&(call % 600), 1).is_ok()).count();
        [(); 3].map(|()| scope.spawn(take)).into_iter().map(|taker| taker.join().unwrap()).sum()
    });
    assert_eq!((granted, keyed.keys()), (500 * 4, 500));
}

#[test]
fn a_key_paces_a_stream_and_a_full_table_loses_no_item() {
    let sim = Sim::new();
    let hosts = KeyedBuckets::new(1, |_: &str| SLOW, sim.clock());
    let run = |host| {
        let limiter = hosts.for_key(host);
        let outcomes = stream::iter(1..=3).rate_limit(&limiter).map(|outcome| outcome.map_err(|refused| refused.item));
        sim.run(outcomes.collect::<Vec<_>>()).unwrap()
    };
    assert_eq!((run("first"), sim.elapsed()), (vec![Ok(1), Ok(2), Ok(3)], ms(2000)));
    assert_eq!(run("second"), [Err(1), Err(2), Err(3)]);
}

#[test]
fn a_refused_cost_stores_no_key_and_a_zero_cap_is_refused() {
    let keyed = KeyedBuckets::new(1, |_: &str| SLOW, Dial::default());
    let refusal = keyed.try_acquire("large", 2).unwrap_err().to_string();
    assert_eq!((refusal.starts_with("a request for 2 can never fit in 1"), keyed.keys()), (true, 0));
    assert_eq!(KeyedBuckets::try_new(0, |_: &str| SLOW, Dial::default()).unwrap_err(), RateError::ZeroKeys);
}

#[test]
fn a_quota_from_configuration_needs_a_burst() {
    let quotas = [0, 1].map(|burst| Quota::try_new(Rate::per_second(1), burst));
    assert_eq!(quotas, [Err(RateError::ZeroBurst), Ok(SLOW)]);
}

#[test]
fn a_change_to_a_tier_that_never_refills_gives_no_free_burst() {
    static BANNED: AtomicBool = AtomicBool::new(false);
    let tier = |_: &u8| if BANNED.load(Ordering::Relaxed) { Quota::new(Rate::new(1, Duration::MAX), 1) } else { SLOW };
    let keyed = KeyedBuckets::new(1, tier, Dial::default());
    assert_eq!(keyed.try_acquire(&0, 1), Ok(()));
    BANNED.store(true, Ordering::Relaxed);
    assert_eq!(keyed.try_acquire(&0, 1), Err(KeyedError::Bucket(TryAcquireError::NotYet(Duration::MAX))));
}

#[test]
fn a_key_that_nobody_waits_for_has_no_line() {
    let clock = Dial::default();
    let keyed = KeyedBuckets::new(1, |_| Quota::new(Rate::per_second(3), 3), &clock);
    let answers = [1, 2, 3].map(|cost| keyed.try_acquire(&0, cost));
    assert_eq!((answers, clock.line_visits.get()), ([Ok(()), Ok(()), not_yet(1000).map_err(KeyedError::Bucket)], 0));
}

fn a_key_is_done_with_its_line(keyed: KeyedLimiter<impl KeyTable<Key = u8>, &Dial>, clock: &Dial) {
    assert_eq!(keyed.try_acquire(&1, 1), Ok(()));
    drop(frozen(keyed.acquire(&1, 1)));
    clock.set(ms(400));
    assert_eq!(keyed.try_acquire(&1, 1), not_yet(600).map_err(KeyedError::Bucket));
    clock.line_visits.take();
    clock.set(ms(1000));
    assert_eq!((keyed.try_acquire(&1, 1), clock.line_visits.get()), (Ok(()), 0));
}

#[test]
fn a_key_has_no_line_once_its_waiters_have_gone() {
    let (first, second) = (Dial::default(), Dial::default());
    a_key_is_done_with_its_line(KeyedBuckets::new(1, |_| SLOW, &first), &first);
    a_key_is_done_with_its_line(InlineKeyedBuckets::<_, _, 1>::new(|_| SLOW, &second), &second);
}

#[test]
fn an_inline_table_counts_its_keys() {
    let keyed = InlineKeyedBuckets::<_, _, 3>::new(|_| SLOW, Dial::default());
    assert_eq!(
        [7, 8, 7].map(|key| (keyed.try_acquire(&key, 1).is_ok(), keyed.keys())),
        [(true, 1), (true, 2), (false, 2)]
    );
}

#[test]
fn a_forgotten_key_gains_nothing_when_the_clock_steps_back() {
    let clock = Dial::default();
    let keyed = InlineKeyedBuckets::<_, _, 1>::new(|_| SLOW, &clock);
    for (millis, key, cost) in [(5000, 'a', 1), (6000, 'b', 0), (5000, 'a', 1)] {
        clock.set(ms(millis));
        assert_eq!(keyed.try_acquire(&key, cost), Ok(()));
    }
    clock.set(ms(6000));
    assert_eq!(keyed.try_acquire(&'a', 1), not_yet(1000).map_err(KeyedError::Bucket));
}

fn a_key_whose_line_saw_a_later_time_is_kept(keyed: KeyedLimiter<impl KeyTable<Key = u8>, &Dial>, clock: &Dial) {
    assert_eq!(keyed.try_acquire(&1, 1), Ok(()));
    let waiter = frozen(keyed.acquire(&1, 1));
    clock.set(ms(5000));
    drop(waiter);
    let answers = [2000, 5000].map(|millis| (clock.set(ms(millis)), keyed.try_acquire(&2, 1)).1);
    assert_eq!(answers, [Err(KeyedError::TooManyKeys { max_keys: 1 }), Ok(())]);
}

#[test]
fn a_key_is_not_forgotten_while_the_clock_is_behind_it() {
    let (first, second) = (Dial::default(), Dial::default());
    a_key_whose_line_saw_a_later_time_is_kept(KeyedBuckets::new(1, |_| SLOW, &first), &first);
    a_key_whose_line_saw_a_later_time_is_kept(InlineKeyedBuckets::<_, _, 1>::new(|_| SLOW, &second), &second);
}
