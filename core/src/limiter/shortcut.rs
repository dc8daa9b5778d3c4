//! A bucket's state in one atomic word, so that a free token costs one clock reading and one compare-and-swap.
//! A refusal writes nothing.
//!
//! While nobody waits, the holder of the lock may *publish* the bucket. Until the next holder *withdraws* it, the word
//! is the only live copy of the deficit, counted from the bucket's last moment. Whatever does not fit in the word is
//! left to the lock, so the two paths always agree to the unit.
//!
//! The other fields change only while the word is withdrawn, and each publication's words start above the last one's.
//! A taker who read fields of two publications therefore fails its compare-and-swap.

use super::BucketState;
use super::meter::not_yet;
use super::wide::quotient_up;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::const_fn;
use crate::{Clock, TryAcquireError};

const WITHDRAWN: u64 = u64::MAX;

/// The most units in a capacity, a deficit or the earnings of one publication. No sum of them reaches `WITHDRAWN`.
const RANGE: u64 = 1 << 61;

pub(super) struct Shortcut {
    /// `origin` plus the deficit as of `since`.
    word: AtomicU64,
    origin: AtomicU64,
    since: AtomicU64,
    gain: AtomicU64,
    price: AtomicU64,
    capacity: AtomicU64,
}

impl Shortcut {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self {
                word: AtomicU64::new(WITHDRAWN),
                origin: AtomicU64::new(0),
                since: AtomicU64::new(0),
                gain: AtomicU64::new(0),
                price: AtomicU64::new(0),
                capacity: AtomicU64::new(0),
            }
        }
    }

    /// Takes `cost` tokens or says how long to wait, unless the answer needs the lock.
    #[inline(always)]
    pub(super) fn ask(&self, cost: u64, clock: &impl Clock) -> Option<Result<(), TryAcquireError>> {
        let at_first = Some(self.word.load(Acquire)).filter(|&word| word != WITHDRAWN)?;
        let now = clock.now().as_nanos();
        loop {
            let word = self.word.load(Acquire);
            let price = cost.checked_mul(self.price.load(Acquire))?;
            let room = self.capacity.load(Acquire).checked_sub(price)?;
            let (gain, since, origin) = (self.gain.load(Acquire), self.since.load(Acquire), self.origin.load(Acquire));
            let full = origin + now.checked_sub(since)?.checked_mul(gain).filter(|&earned| earned <= RANGE)?;
            // A withdrawn word is above every `full + room`.
            if word > full + room {
                // Only if nothing has changed since before the clock was read is this the answer as of that reading.
                let is_current = word == at_first && self.word.load(Acquire) == word;
                // Counted from `since`, so that the division need not wait for the clock.
                let turn = || since.saturating_add(quotient_up((word - origin - room).into(), gain));
                return is_current.then(|| Err(not_yet(now, turn())));
            }
            if self.word.compare_exchange(word, word.max(full) + price, AcqRel, Acquire).is_ok() {
                return Some(Ok(()));
            }
            // The winner then takes a few tokens before the cache line moves again.
            (0..4).for_each(|_| core::hint::spin_loop());
        }
    }

    /// Moves the deficit back into `bucket`, if it is published. The lock is held.
    #[inline]
    pub(super) fn withdraw(&self, bucket: &mut BucketState) {
        if self.word.load(Relaxed) != WITHDRAWN {
            let word = self.word.swap(WITHDRAWN, AcqRel);
            bucket.deficit = (word - self.origin.load(Relaxed)).into();
            self.origin.store((word + 1) % (4 * RANGE), Release);
        }
    }

    /// Opens the shortcut, if `bucket` fits. The lock is held, the word is withdrawn, and nobody waits.
    #[inline]
    pub(super) fn publish(&self, bucket: &BucketState) {
        if bucket.capacity().max(bucket.deficit) <= RANGE.into() && bucket.headroom == 0 {
            self.since.store(bucket.last, Release);
            self.gain.store(bucket.gain, Release);
            self.price.store(bucket.price, Release);
            self.capacity.store(bucket.capacity() as u64, Release);
            self.word.store(self.origin.load(Relaxed) + bucket.deficit as u64, Release);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{BucketState, RANGE, Relaxed, Shortcut};

    #[test]
    fn each_publication_starts_above_the_last() {
        let (shortcut, mut bucket) = (Shortcut::new(), BucketState::full((1, 1), RANGE));
        let words = [0, 0, RANGE, RANGE, RANGE, 0].map(|deficit| {
            bucket.deficit = deficit.into();
            shortcut.publish(&bucket);
            let word = shortcut.word.load(Relaxed);
            shortcut.withdraw(&mut bucket);
            word
        });
        assert!(words.is_sorted_by(|earlier, later| earlier < later), "{words:?}");
    }
}
