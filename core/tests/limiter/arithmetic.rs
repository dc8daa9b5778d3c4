//! Every form of the bucket against a plain model, from one token a month to 10^11 a second.

use std::time::Duration;

use fastrand::Rng;
use paceline::{
    BucketState, Clock, InlineKeyedBuckets, Instant, KeyedBuckets, KeyedError, LocalLock, Quota, Rate, TokenBucket,
    TryAcquireError,
};

use crate::ledger::Ledger;
use crate::{Dial, ms, not_yet};

const SECOND: u64 = 1_000_000_000;
const MONTH: u64 = 30 * 24 * 3600 * SECOND;

/// The answer that `try_acquire` must give.
fn answer(model: &mut Ledger, cost: u64) -> Result<(), TryAcquireError> {
    if cost > model.most() {
        return Err(TryAcquireError::TooLarge { asked: cost, most: model.most() });
    }
    if let wait @ 1.. = model.wait_for(cost) {
        return Err(TryAcquireError::NotYet(Duration::from_nanos(wait)));
    }
    model.take(cost, false);
    Ok(())
}

/// A number up to `most`, with every size as likely as another.
fn any_size(rng: &mut Rng, most: u64) -> u64 {
    let most = most >> rng.u32(..=most.ilog2());
    rng.u64(1..=most)
}

/// A rate, a burst, and the nanoseconds in which that burst comes back.
fn any_quota(rng: &mut Rng) -> (Rate, u64, u64) {
    let uneven = any_size(rng, MONTH);
    let period = rng.choice([SECOND, 60 * SECOND, MONTH, uneven]).unwrap();
    let tokens = any_size(rng, period * 100);
    let burst = if rng.bool() { tokens } else { any_size(rng, tokens) };
    let refill = (u128::from(burst) * u128::from(period) / u128::from(tokens)) as u64;
    (Rate::new(tokens, Duration::from_nanos(period)), burst, refill + 1)
}

#[test]
fn every_form_of_bucket_agrees_with_the_model() {
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let ((rate, burst, refill), clock) = (any_quota(rng), Dial::default());
        let (mut model, mut pure) = (Ledger::bucket(rate, burst), BucketState::new(rate, burst));
        let shared = TokenBucket::new(rate, burst, &clock);
        let local = TokenBucket::<_, LocalLock>::with_lock(rate, burst, &clock);
        for _ in 0..200 {
            let passed = any_size(rng, 2 * refill) - 1;
            clock.now.set(clock.now() + Duration::from_nanos(passed));
            model.pass(passed, 0);
            let (now, cost) = (clock.now(), any_size(rng, burst + 1));
            match rng.u8(..20) {
                0 => {
                    model.refund(cost);
                    pure.refund(cost, now);
                    shared.refund(cost);
                    local.refund(cost);
                }
                1 => {
                    model.take(cost, false);
                    pure.charge(cost, now);
                    shared.charge(cost);
                    local.charge(cost);
                }
                2 => {
                    let right = model.available();
                    assert_eq!([pure.available(now), shared.available(), local.available()], [right; 3], "seed {seed}");
                }
                _ => {
                    let seen = [pure.try_acquire(cost, now), shared.try_acquire(cost), local.try_acquire(cost)];
                    assert_eq!(seen, [answer(&mut model, cost); 3], "seed {seed}");
                }
            }
        }
    }
}

#[test]
fn keyed_buckets_agree_with_a_model_that_forgets_nothing() {
    const CAP: usize = 12;
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let ((rate, burst, refill), clock) = (any_quota(rng), Dial::default());
        let mut models: Vec<_> = (0..30).map(|_| Ledger::bucket(rate, burst)).collect();
        let heap = KeyedBuckets::new(CAP, |&(_, quota): &(usize, Quota)| quota, &clock);
        let inline = InlineKeyedBuckets::<(usize, Quota), _, CAP>::new(|&(_, quota)| quota, &clock);
        for _ in 0..300 {
            let passed = any_size(rng, refill / 8 + 2) - 1;
            clock.now.set(clock.now() + Duration::from_nanos(passed));
            models.iter_mut().for_each(|model| model.pass(passed, 0));

            let (key, cost) = (rng.usize(..30), rng.u64(1..=burst));
            let in_use = |model: &Ledger| model.available() < burst;
            let right = if !in_use(&models[key]) && models.iter().filter(|model| in_use(model)).count() == CAP {
                Err(KeyedError::TooManyKeys { max_keys: CAP })
            } else {
                answer(&mut models[key], cost).map_err(KeyedError::Bucket)
            };
            let key = (key, Quota::new(rate, burst));
            assert_eq!([heap.try_acquire(&key, cost), inline.try_acquire(&key, cost)], [right; 2], "seed {seed}");
            assert!(heap.keys() <= CAP);
        }
    }
}

#[test]
fn a_clock_that_steps_back_creates_no_tokens() {
    let (rate, clock) = (Rate::per_second(10), Dial::default());
    let mut pure = BucketState::new(rate, 3);
    let shared = TokenBucket::new(rate, 3, &clock);
    let keyed = KeyedBuckets::new(1, move |_| Quota::new(rate, 3), &clock);
    let mut granted = |millis, cost| {
        clock.set(ms(millis));
        [
            pure.try_acquire(cost, clock.now()).is_ok(),
            shared.try_acquire(cost).is_ok(),
            keyed.try_acquire(&0, cost).is_ok(),
        ]
    };
    assert_eq!(granted(1000, 3), [true; 3]);
    for millis in [900, 1000, 900, 1000, 0, 1099] {
        assert_eq!(granted(millis, 1), [false; 3]);
    }
    assert_eq!([granted(1100, 1), granted(1100, 1)], [[true; 3], [false; 3]]);
}

#[test]
fn a_new_rate_or_burst_keeps_the_balance() {
    let at = |millis| Instant::ZERO + ms(millis);
    let mut bucket = BucketState::new(Rate::per_second(1), 4);
    bucket.drain(at(0));
    bucket.set_burst(100, at(2500));
    bucket.set_rate(Rate::per_second(50), at(2500));
    assert_eq!(bucket.try_acquire(3, at(2500)), not_yet(10));
    bucket.set_burst(1, at(2500));
    bucket.set_burst(100, at(2500));
    assert_eq!(bucket.available(at(2500)), 1);

    bucket.charge(11, at(2500));
    bucket.set_rate(Rate::per_second(2), at(2500));
    assert_eq!(bucket.try_acquire(1, at(2500)), not_yet(5500));
}

#[test]
fn the_largest_values_do_not_overflow() {
    let periods = [Duration::from_nanos(1), Duration::from_nanos(u64::MAX - 1), Duration::MAX];
    let rates = periods.into_iter().flat_map(|period| [1, u64::MAX].map(|tokens| Rate::new(tokens, period)));
    for rate in rates.clone() {
        let clock = Dial { slack: Duration::MAX, ..Dial::default() };
        let bucket = TokenBucket::new(rate, u64::MAX, &clock);
        assert_eq!(bucket.try_acquire(u64::MAX), Ok(()));
        let _waiters = [(); 4].map(|()| crate::frozen(bucket.acquire(u64::MAX)));
        for other in rates.clone() {
            bucket.charge(u64::MAX);
            bucket.set_rate(other);
            assert!(matches!(bucket.try_acquire(1), Err(TryAcquireError::NotYet(_))));
        }
        clock.now.set(Instant::from_nanos(u64::MAX - 1));
        assert_eq!(bucket.available(), 0);
    }
}

#[test]
fn tokens_never_come_back_with_the_longest_period() {
    let mut bucket = BucketState::new(Rate::new(1000, Duration::MAX), 2);
    assert_eq!(bucket.try_acquire(2, Instant::ZERO), Ok(()));
    assert_eq!(bucket.try_acquire(1, Instant::NEVER), Err(TryAcquireError::NotYet(Duration::MAX)));
}
