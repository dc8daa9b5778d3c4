//! The bucket beside governor, which rounds the time for a token to a nanosecond. Where that is exact they must agree.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::InsufficientCapacity;
use governor::clock::{Clock as _, FakeRelativeClock};
use paceline::{Clock, Instant, Rate, TokenBucket, TryAcquireError};

use crate::dice::{Dice, MONTH};

struct Shared(FakeRelativeClock);

impl Clock for Shared {
    type Sleep = std::future::Pending<()>;

    fn now(&self) -> Instant {
        Instant::from_nanos(self.0.now().as_u64())
    }

    fn sleep_until(&self, _: Instant) -> Self::Sleep {
        std::future::pending()
    }
}

fn narrow(tokens: u64) -> NonZeroU32 {
    NonZeroU32::new(tokens.try_into().unwrap()).unwrap()
}

pub fn check(dice: &mut Dice) {
    let interval = dice.positive(MONTH);
    let [tokens, burst] = [(); 2].map(|()| dice.positive((MONTH / interval).clamp(8, 1 << 31)));
    let rate = Rate::new(tokens, Duration::from_nanos(interval * tokens));
    let quota = governor::Quota::with_period(Duration::from_nanos(interval)).unwrap().allow_burst(narrow(burst));

    let clock = FakeRelativeClock::default();
    let ours = TokenBucket::new(rate, burst, Shared(clock.clone()));
    let theirs = governor::RateLimiter::direct_with_clock(quota, clock.clone());
    while dice.has_more() {
        clock.advance(Duration::from_nanos(dice.span(rate, burst)));
        let asked = dice.positive(burst + 1);
        let decision = match theirs.check_n(narrow(asked)) {
            Ok(decision) => {
                decision.map_err(|not_until| TryAcquireError::NotYet(not_until.wait_time_from(clock.now())))
            }
            Err(InsufficientCapacity(most)) => Err(TryAcquireError::TooLarge { asked, most: most.into() }),
        };
        assert_eq!(ours.try_acquire(asked), decision, "{asked} of {burst} at {rate}");
    }
}
