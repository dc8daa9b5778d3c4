//! How the heap's table of keys shares out its locks and its work.

use std::hash::{BuildHasherDefault, Hasher};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use paceline::sim::Sim;
use paceline::{KeyedBuckets, KeyedError, Quota, Rate};

use crate::{Dial, ms};

const SLOW: Quota = Quota::new(Rate::per_second(1), 1);

/// Hashes a `u64` to itself.
#[derive(Default)]
struct Identity(u64);

impl Hasher for Identity {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = u64::from_ne_bytes(bytes.try_into().unwrap());
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[test]
fn two_shards_add_keys_at_once_and_only_one_gets_the_last_place() {
    static COPIES: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

    #[derive(PartialEq, Eq, Hash)]
    struct Key(u64);

    /// The ninth copy waits for the tenth, so both callers have seen that there is room.
    impl Clone for Key {
        fn clone(&self) -> Self {
            let mut copies = COPIES.0.lock().unwrap();
            *copies += 1;
            COPIES.1.notify_all();
            let (copies, _) = COPIES.1.wait_timeout_while(copies, Duration::from_secs(60), |n| *n == 9).unwrap();
            assert_ne!(*copies, 9, "one lock holds up both keys");
            Self(self.0)
        }
    }

    let keyed = &KeyedBuckets::with_hasher(9, |_| SLOW, Sim::new().clock(), BuildHasherDefault::<Identity>::new());
    (1..=8).for_each(|key| assert_eq!(keyed.try_acquire(&Key(key), 1), Ok(())));
    let mut answers = std::thread::scope(|scope| {
        [0, u64::MAX].map(|key| scope.spawn(move || keyed.try_acquire(&Key(key), 1))).map(|call| call.join().unwrap())
    });
    answers.sort_by_key(Result::is_err);
    let full = Err(KeyedError::TooManyKeys { max_keys: 9 });
    assert_eq!((answers, keyed.keys()), ([Ok(()), full], 9));

    // A key that finds the table full is not copied.
    assert_eq!((keyed.try_acquire(&Key(9), 1), *COPIES.0.lock().unwrap()), (full, 10));
}

#[test]
fn one_call_clears_only_a_part_of_a_large_table() {
    let clock = Dial::default();
    let keyed = KeyedBuckets::new(usize::MAX, |_| SLOW, &clock);
    (0..120_000).for_each(|key| assert_eq!(keyed.try_acquire(&key, 1), Ok(())));
    clock.set(ms(60_000));
    assert_eq!(keyed.try_acquire(&0, 1), Ok(()));
    assert!((20_000..=70_000).contains(&keyed.keys()), "{}", keyed.keys());
}
