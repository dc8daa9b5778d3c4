//! `BucketState` against the ledger, to the nanosecond, with a clock that also steps back.

use std::time::Duration;

use paceline::{BucketState, Instant, TryAcquireError};

use crate::dice::{Dice, trace};
use crate::ledger::{Ledger, NEVER};

pub fn check(dice: &mut Dice) {
    let mut rate = dice.rate();
    let burst = dice.burst(rate);
    let (mut bucket, mut ledger) = (BucketState::new(rate, burst), Ledger::bucket(rate, burst));
    let (mut now, mut latest) = (dice.wide(1 << 62), 0);
    while dice.has_more() {
        let (span, most) = (dice.span(rate, ledger.most()), ledger.most());
        now = if dice.one_in(8) { now.saturating_sub(span) } else { now + span };
        ledger.pass(now.saturating_sub(latest), 0);
        latest = latest.max(now);

        let (at, cost, step) = (Instant::from_nanos(now), dice.wide(most + 1), dice.pick(0..=15u8));
        trace((now, step, cost, &ledger));
        assert_eq!(bucket.available(at), ledger.available());
        match step {
            0 => {
                bucket.refund(cost, at);
                ledger.refund(cost);
            }
            1 => {
                bucket.charge(cost, at);
                ledger.take(cost, false);
            }
            2 => {
                bucket.drain(at);
                ledger.as_bucket().drain();
            }
            3 => {
                rate = dice.rate();
                bucket.set_rate(rate, at);
                ledger.as_bucket().set_rate(rate);
            }
            4 => {
                let burst = dice.burst(rate);
                bucket.set_burst(burst, at);
                ledger.as_bucket().set_burst(burst);
            }
            _ if cost > most => {
                assert_eq!(bucket.try_acquire(cost, at), Err(TryAcquireError::TooLarge { asked: cost, most }));
                // A call that can never fit need not look at the time.
                bucket.refund(0, at);
            }
            _ => {
                let right = match latest.saturating_add(ledger.wait_for(cost)) {
                    NEVER => Err(Duration::MAX),
                    turn if turn > latest => Err(Duration::from_nanos(turn - now)),
                    _ => Ok(()),
                };
                assert_eq!(bucket.try_acquire(cost, at), right.map_err(TryAcquireError::NotYet));
                ledger.take(if right.is_ok() { cost } else { 0 }, false);
            }
        }
    }
}
