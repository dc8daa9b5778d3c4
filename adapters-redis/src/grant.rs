//! Tokens on their way from the server to a waiter.
//!
//! They go stale. A waiter that was stalled asks again, and so never adds old tokens to those granted since.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures_channel::oneshot;
use futures_util::future::select;
use paceline::{Clock, Instant};

/// The tokens of one reply. Each waiter that they are meant for gets a clone.
#[derive(Clone, Debug)]
pub(crate) struct Grant(Arc<Offer>);

#[derive(Debug)]
struct Offer {
    stock: Stock,
    /// Dropped with the last grant.
    _outstanding: oneshot::Sender<Infallible>,
}

#[derive(Clone, Debug)]
struct Stock {
    left: Arc<AtomicU64>,
    good_until: Instant,
}

/// The fetcher's end of a [`Grant`].
#[derive(Debug)]
pub(crate) struct Receipt {
    stock: Stock,
    all_dropped: oneshot::Receiver<Infallible>,
}

impl Grant {
    pub(crate) fn new(tokens: u64, good_until: Instant) -> (Self, Receipt) {
        let stock = Stock { left: Arc::new(AtomicU64::new(tokens)), good_until };
        let (_outstanding, all_dropped) = oneshot::channel();
        (Self(Arc::new(Offer { stock: stock.clone(), _outstanding })), Receipt { stock, all_dropped })
    }

    /// Takes `cost` of the tokens, unless they are stale.
    pub(crate) fn collect(self, cost: u64, now: Instant) -> bool {
        let Stock { left, good_until } = &self.0.stock;
        now < *good_until && left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(cost)).is_ok()
    }
}

impl Receipt {
    /// Waits for the waiters to collect, until `deadline` at most, and returns the tokens that nobody can get any more.
    pub(crate) async fn settle(mut self, clock: &impl Clock<Sleep: Unpin>, deadline: Instant) -> u64 {
        select(&mut self.all_dropped, clock.sleep_until(deadline.min(self.stock.good_until))).await;
        let over = self.all_dropped.try_recv().is_err() || clock.now() >= self.stock.good_until;
        if over { self.stock.left.swap(0, Relaxed) } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use paceline::{DynClock, sim::Sim};

    use super::*;

    /// Offers 3 tokens for 20 ms, of which 1 is collected. Returns what comes back, when, and whether the rest keeps.
    fn settle(second_waiter_stalls: bool, patience_ms: u64) -> (u64, u128, bool) {
        let sim = Sim::new();
        let clock = DynClock::new(sim.clock());
        let (grant, receipt) = Grant::new(3, clock.now() + Duration::from_millis(20));
        let stalled = second_waiter_stalls.then(|| grant.clone());
        assert!(grant.collect(1, clock.now()));
        let unused = sim.run(receipt.settle(&clock, clock.now() + Duration::from_millis(patience_ms))).unwrap();
        (unused, sim.elapsed().as_millis(), stalled.is_some_and(|grant| grant.collect(2, clock.now())))
    }

    #[test]
    fn a_cancelled_waiters_tokens_come_back_at_once() {
        assert_eq!(settle(false, 1000), (2, 0, false));
    }

    #[test]
    fn a_stalled_waiters_tokens_come_back_when_stale() {
        assert_eq!(settle(true, 1000), (2, 20, false));
    }

    #[test]
    fn tokens_that_are_still_good_stay_with_their_waiter() {
        assert_eq!(settle(true, 5), (0, 5, true));
    }

    #[test]
    fn stale_tokens_cannot_be_collected() {
        let (grant, _receipt) = Grant::new(2, Instant::from_nanos(10));
        assert!(grant.clone().collect(1, Instant::from_nanos(9)));
        assert!(!grant.collect(1, Instant::from_nanos(10)));
    }
}
