//! Racing calls that add keys and reclaim them.

use std::hash::{BuildHasherDefault, Hasher};

use paceline::{InlineKeyedBuckets, KeyedBuckets, Quota, Rate};

use crate::limiter::{ByHand, granted};
use crate::{Task, block_on, model, race};

/// Repeats a one-byte key across the hash, so that even and odd keys fall in different shards in every run.
#[derive(Default)]
struct Spread(u64);

impl Hasher for Spread {
    fn write(&mut self, key: &[u8]) {
        self.0 = u64::from_ne_bytes([key[0]; 8]);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

fn quota(_: &u8) -> Quota {
    Quota::new(Rate::per_second(1), 2)
}

fn on_the_heap(max_keys: usize) -> KeyedBuckets<u8, ByHand, BuildHasherDefault<Spread>> {
    KeyedBuckets::with_hasher(max_keys, quota, ByHand::default(), BuildHasherDefault::default())
}

#[test]
fn racing_first_calls_for_a_key_share_one_bucket() {
    model(|threads| {
        let keyed = on_the_heap(2);
        let call = || keyed.try_acquire(&7, 1).is_ok();
        assert_eq!((granted(race!(threads; call(), call(), call())), keyed.keys()), (2, 1));
    });
}

#[test]
fn new_keys_in_different_shards_do_not_pass_the_cap() {
    model(|threads| {
        let keyed = on_the_heap(9);
        let call = |key| keyed.try_acquire(&key, 1).is_ok();
        assert!((0..8).all(call));
        assert_eq!((granted(race!(threads; call(8), call(9))), keyed.keys()), (1, 9));
    });
}

#[test]
fn a_bucket_in_use_is_not_given_to_another_key() {
    model(|threads| {
        let clock = ByHand::default();
        let keyed = InlineKeyedBuckets::<u8, _, 1>::new(quota, &clock);
        keyed.try_acquire(&1, 2).unwrap();
        let waiter = Task::new().queue(keyed.acquire(&1, 1));
        clock.advance(2);
        race!(threads; block_on(waiter).unwrap(), assert!(keyed.try_acquire(&2, 1).is_err()));
    });
}

#[test]
fn a_key_that_leaves_its_gate_loses_no_grant() {
    model(|threads| {
        let clock = ByHand::default();
        let keyed = InlineKeyedBuckets::<u8, _, 1>::new(quota, &clock);
        keyed.try_acquire(&1, 2).unwrap();
        let waiter = Task::new().queue(keyed.acquire(&1, 1));
        clock.advance(1);
        race!(threads; block_on(waiter).unwrap(), assert!(keyed.try_acquire(&1, 1).is_err()));
        assert!(keyed.try_acquire(&1, 1).is_err());
    });
}
