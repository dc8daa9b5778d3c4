//! The rate-limited stream, and work that goes on behind a stage that waits.

use std::cell::RefCell;
use std::error::Error;
use std::future::ready;
use std::pin::pin;
use std::time::Duration;

use futures_util::stream::{self, FusedStream};
use futures_util::{FutureExt, Stream, StreamExt};
use paceline::prelude::*;
use paceline::sim::{Sim, SimClock};
use paceline::{AcquireError, Inline, Rate, Refused, TokenBucket};

use crate::caused::Caused;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A bucket of `burst` tokens, one of which comes back every `millis`.
fn bucket(sim: &Sim, millis: u64, burst: u64) -> TokenBucket<SimClock> {
    TokenBucket::new(Rate::new(1, ms(millis)), burst, sim.clock())
}

/// Sleeps twice, so it ends on time only if it is polled in between.
async fn two_naps(sim: &Sim, millis: u64, ends: &RefCell<Vec<Duration>>) {
    sim.clock().sleep(ms(millis)).await;
    sim.clock().sleep(ms(millis)).await;
    ends.borrow_mut().push(sim.elapsed());
}

#[test]
fn each_item_leaves_once_its_cost_is_met_or_comes_back_refused() {
    let sim = Sim::new();
    let bucket = bucket(&sim, 10, 3);
    let items = [3, 4, 2].into_iter().rate_limit_by(&bucket, |&cost| cost).map(|item| (item, sim.elapsed()));
    let refused = Refused { item: 4, error: AcquireError::TooLarge { asked: 4, most: 3 } };
    assert_eq!(sim.run(items.collect()), Ok(vec![(Ok(3), ms(0)), (Err(refused), ms(0)), (Ok(2), ms(20))]));
    assert_eq!(refused.to_string(), refused.error.to_string());
}

#[test]
fn closing_the_limiter_ends_the_stream_and_leaves_the_item_in_hand() {
    let sim = Sim::new();
    let bucket = bucket(&sim, 10, 1);
    let mut items = pin!(stream::iter(0..5).rate_limit(&bucket));
    assert_eq!([(); 2].map(|()| items.next().now_or_never()), [Some(Some(0)), None]);
    assert_eq!((items.size_hint(), items.is_terminated()), ((0, Some(4)), false));
    bucket.close();
    assert_eq!([(); 2].map(|()| items.next().now_or_never()), [Some(None); 2]);
    assert_eq!((items.size_hint(), items.is_terminated()), ((0, Some(0)), true));
    assert_eq!([(); 2].map(|()| items.as_mut().take_item()), [Some(1), None]);
}

#[test]
fn a_map_keeps_running_behind_a_stage_that_waits_for_tokens_or_is_full() {
    for (token, job) in [(1_000, 0), (1, 1_000)] {
        let (sim, ends) = (Sim::new(), RefCell::default());
        let bucket = bucket(&sim, token, 1);
        let jobs = [1, 2, 10].into_iter().parallel_map(Inline::<3>::new(), |millis| two_naps(&sim, millis, &ends));
        sim.run(jobs.rate_limit(&bucket).parallel_map(1, |()| sim.clock().sleep(ms(job))).for_each(ready)).unwrap();
        assert_eq!(ends.take(), [2, 4, 20].map(ms));
    }
}

#[test]
fn a_pinned_map_keeps_running_beside_a_future() {
    let (sim, ends) = (Sim::new(), RefCell::default());
    let mut jobs =
        pin!([1, 2, 10].into_iter().parallel_map(Inline::<3>::new(), |millis| two_naps(&sim, millis, &ends)));
    assert_eq!(sim.run(jobs.keep_running(sim.clock().sleep(ms(100)).map(|()| 7))), Ok(7));
    assert_eq!((ends.take(), jobs.waiting()), ([2, 4, 20].map(ms).into(), 3));
}

#[test]
fn a_refusal_has_the_source_of_the_limiters_error() {
    let refused = Refused { item: (), error: Caused(std::fmt::Error) };
    assert!(refused.source().is_some_and(|source| source.is::<std::fmt::Error>()));
}
