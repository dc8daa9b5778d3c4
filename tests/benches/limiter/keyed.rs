//! A bucket for each key.

use std::hint::black_box;
use std::num::NonZeroU32;
use std::time::Duration;

use paceline::{InlineKeyedBuckets, KeyedBuckets, Quota, Rate};
use paceline_tests::bench::{Sample, Table, time};

use crate::{CALLS, PLENTY, on_threads, per_second, quanta, waits};

/// Each thread asks for keys at random. The tokens come back so slowly that every key stays stored.
fn keyed_tries(threads: u64, keys: u64, granted: impl Fn(&u64) -> bool + Sync) -> Sample {
    let seed = fastrand::u64(..1 << 60);
    on_threads(threads, |thread| {
        let mut rng = fastrand::Rng::with_seed(seed + thread);
        (0..CALLS).for_each(|_| assert!(granted(&rng.u64(..keys))));
    })
}

pub fn on_the_heap() {
    const BURST: u32 = 4_000_000;
    const QUOTA: Quota = Quota::new(Rate::per_second(1), BURST as u64);
    let mut table = Table::new("Keyed buckets: taking a free token, on quanta");
    for keys in [100, 1_000_000] {
        let ours = std::sync::LazyLock::new(|| {
            let ours = KeyedBuckets::new(2_000_000, |_| QUOTA, quanta());
            (0..keys).for_each(|key| ours.try_acquire(&key, 600).unwrap());
            ours
        });
        let theirs = std::sync::LazyLock::new(|| {
            let theirs = governor::RateLimiter::keyed(per_second(1, BURST));
            (0..keys).for_each(|key| theirs.check_key_n(&key, NonZeroU32::new(600).unwrap()).unwrap().unwrap());
            theirs
        });
        for threads in [1, 2] {
            table.row(
                &format!("{keys} keys, {threads} thread(s)"),
                &mut [
                    ("paceline", &mut || keyed_tries(threads, keys, |key| ours.try_acquire(key, 1).is_ok())),
                    ("governor", &mut || keyed_tries(threads, keys, |key| theirs.check_key(key).is_ok())),
                ],
            );
        }
    }

    let ours = KeyedBuckets::new(1_000, |_| const { Quota::new(Rate::new(1, Duration::from_secs(3600)), 1) }, quanta());
    let theirs = governor::RateLimiter::keyed(governor::Quota::per_hour(NonZeroU32::MIN));
    assert!((0..100).all(|key| ours.try_acquire(&key, 1).is_ok() && theirs.check_key(&key).is_ok()));
    Table::new("Keyed buckets: a refusal, on quanta").row(
        "100 keys",
        &mut [
            ("paceline", &mut || keyed_tries(1, 100, |key| black_box(ours.try_acquire(key, 1)).is_err())),
            ("governor", &mut || keyed_tries(1, 100, |key| black_box(theirs.check_key(key)).is_err())),
        ],
    );
}

pub fn other_ways_in() {
    const QUOTA: Quota = Quota::new(Rate::per_second(1), PLENTY as u64);
    let mut table = Table::new("Keyed buckets: other ways in, on quanta");
    let names = Vec::from_iter((0..1_000).map(|client| format!("client-{client}.example")));
    let ours = KeyedBuckets::new(2_000, |_: &str| QUOTA, quanta());
    let theirs = governor::RateLimiter::keyed(per_second(1, PLENTY));
    let name = |key: &u64| &names[*key as usize];
    table.row(
        "1,000 string keys",
        &mut [
            ("paceline", &mut || keyed_tries(1, 1_000, |key| ours.try_acquire(name(key), 1).is_ok())),
            ("governor", &mut || keyed_tries(1, 1_000, |key| theirs.check_key(name(key)).is_ok())),
        ],
    );
    table.row(
        "acquire",
        &mut [
            ("paceline", &mut || waits(1, || ours.acquire(&names[0], 1), |got| got.is_ok())),
            ("governor", &mut || waits(1, || theirs.until_key_ready(&names[0]), |()| true)),
        ],
    );
    let mut ours = || {
        let ours = KeyedBuckets::new(usize::MAX, |_| QUOTA, quanta());
        time(CALLS, || assert!((0..CALLS).all(|key| ours.try_acquire(&key, 1).is_ok())))
    };
    let mut theirs = || {
        let theirs = governor::RateLimiter::keyed(per_second(1, PLENTY));
        time(CALLS, || assert!((0..CALLS).all(|key| theirs.check_key(&key).is_ok())))
    };
    table.row("a new key each time", &mut [("paceline", &mut ours), ("governor", &mut theirs)]);
}

pub fn inline() {
    let few = InlineKeyedBuckets::<u64, _, 8>::new(|_| Quota::new(Rate::per_second(1), PLENTY.into()), quanta());
    let theirs = governor::RateLimiter::keyed(per_second(1, PLENTY));
    Table::new("Keyed buckets with no heap: taking a free token, on quanta").row(
        "8 keys",
        &mut [
            ("paceline", &mut || keyed_tries(1, 8, |key| few.try_acquire(key, 1).is_ok())),
            ("governor", &mut || keyed_tries(1, 8, |key| theirs.check_key(key).is_ok())),
        ],
    );
}
