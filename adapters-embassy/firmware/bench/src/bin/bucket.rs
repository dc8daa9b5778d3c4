//! What a bucket costs, with the clock.

#![no_std]
#![no_main]

use paceline::{Rate, TokenBucket};
use paceline_embassy::EmbassyClock;

static BUCKET: TokenBucket<EmbassyClock> = TokenBucket::new(Rate::per_second(300), 5, EmbassyClock::new());

bench::image!(BUCKET.acquire(1).await.is_ok() && bench::job(0).await == 0);
