//! What retry costs, with jitter and the clock.

#![no_std]
#![no_main]

use paceline::Retry;
use paceline_embassy::EmbassyClock;

static RETRY: Retry<EmbassyClock> = Retry::with_seed(EmbassyClock::new(), 7);

bench::image!(matches!(RETRY.run(|| bench::fallible_job(0)).await, Ok(0)));
