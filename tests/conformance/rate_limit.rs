use std::cell::RefCell;
use std::future::{Ready, ready};
use std::pin::pin;

use futures_util::stream::FusedStream;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use paceline::prelude::*;
use paceline::{AcquireError, Inline, Limiter, Rate, Refused, TokenBucket, YieldError};
use paceline_tests::{Rig, conformance, ms};

conformance! {
    every_clock: [
        items_leave_at_the_rate,
        an_item_that_can_never_fit_is_given_back,
        a_fallible_limiter_gives_results,
    ],
    virtual_time: [
        closing_the_limiter_ends_the_stream,
        an_idle_source_saves_up_no_tokens,
        a_full_map_saves_up_no_tokens,
        a_map_before_it_keeps_running,
        a_map_two_stages_before_keeps_running,
        taking_the_item_back_gives_up_its_place,
    ],
}

/// A bucket of one token, which comes back every `millis`.
fn every<C: Clock>(rig: &Rig<C>, millis: u64) -> TokenBucket<&C> {
    TokenBucket::new(Rate::new(1, ms(millis)), 1, &rig.clock)
}

async fn items_leave_at_the_rate(rig: Rig<impl Clock>) {
    let bucket = every(&rig, 20);
    let starts = (0..3).rate_limit(&bucket).parallel_map(rig.limit(10), |_| ready(rig.elapsed()));
    rig.assert_times(&starts.collect::<Vec<_>>().await, &[0, 20, 40]);
}

async fn an_idle_source_saves_up_no_tokens(rig: Rig<impl Clock>) {
    let bucket = every(&rig, 1_000);
    let source = rig.after(10_000, stream::iter(0..3)).flatten_stream();
    let times: Vec<_> = source.rate_limit(&bucket).map(|_| rig.elapsed()).collect().await;
    rig.assert_times(&times, &[10_000, 11_000, 12_000]);
}

async fn a_full_map_saves_up_no_tokens(rig: Rig<impl Clock>) {
    let bucket = every(&rig, 10);
    let jobs = [100, 0, 0].into_iter().rate_limit(&bucket).parallel_map(1, |millis| rig.after(millis, rig.elapsed()));
    rig.assert_times(&jobs.collect::<Vec<_>>().await, &[0, 100, 110]);
}

/// Sleeps twice, so it ends on time only if it is polled in between.
async fn two_naps(rig: &Rig<impl Clock>, millis: u64, ends: &RefCell<Vec<std::time::Duration>>) {
    rig.sleep(millis).await;
    rig.sleep(millis).await;
    ends.borrow_mut().push(rig.elapsed());
}

async fn a_map_before_it_keeps_running(rig: Rig<impl Clock>) {
    let (bucket, ends) = (every(&rig, 1_000), RefCell::default());
    let jobs = [1, 2, 10].into_iter().parallel_map(Inline::<3>::new(), |millis| two_naps(&rig, millis, &ends));
    assert_eq!(jobs.rate_limit(&bucket).count().await, 3);
    rig.assert_times(&ends.take(), &[2, 4, 20]);
    rig.assert_now(2_002);
}

async fn a_map_two_stages_before_keeps_running(rig: Rig<impl Clock>) {
    let (bucket, ends) = (every(&rig, 1), RefCell::default());
    let jobs = [1, 2, 10].into_iter().parallel_map(3, |millis| two_naps(&rig, millis, &ends));
    jobs.rate_limit(&bucket).parallel_map(1, |()| rig.sleep(100)).for_each(ready).await;
    rig.assert_times(&ends.take(), &[2, 4, 20]);
}

async fn an_item_that_can_never_fit_is_given_back(rig: Rig<impl Clock>) {
    let bucket = TokenBucket::new(Rate::new(1, ms(10)), 3, &rig.clock);
    let items: Vec<_> =
        ["abc", "abcd", "ab"].into_iter().rate_limit_by(&bucket, |text| text.len() as u64).collect().await;
    let error = AcquireError::TooLarge { asked: 4, most: 3 };
    assert_eq!(items, [Ok("abc"), Err(Refused { item: "abcd", error }), Ok("ab")]);
    assert_eq!(items[1].unwrap_err().to_string(), error.to_string());
    rig.assert_now(20);
}

async fn closing_the_limiter_ends_the_stream(rig: Rig<impl Clock>) {
    let bucket = every(&rig, 1_000_000);
    let mut items = pin!((0..5).rate_limit(&bucket));
    assert_eq!(items.next().await, Some(0));
    assert_eq!((items.next().now_or_never(), items.size_hint(), items.is_terminated()), (None, (0, Some(4)), false));
    bucket.close();
    assert_eq!([items.next().await, items.next().await], [None, None]);
    assert_eq!((items.size_hint(), items.is_terminated()), ((0, Some(0)), true));
    assert_eq!(items.take_item(), Some(1));
}

async fn taking_the_item_back_gives_up_its_place(rig: Rig<impl Clock>) {
    let bucket = every(&rig, 100);
    let mut items = pin!((0..5).rate_limit(&bucket).parallel_map(1, ready).rate_limit(&bucket));
    assert_eq!((items.next().now_or_never(), bucket.waiting()), (None, 2));
    assert_eq!((items.as_mut().take_item(), bucket.waiting()), (Some(0), 1));
    assert_eq!(items.next().await, Some(1));
}

struct Offline;

impl Limiter for Offline {
    type Error = &'static str;
    type OnRefusal = YieldError;
    type Acquire<'a> = Ready<Result<(), &'static str>>;

    fn acquire(&self, _cost: u64) -> Self::Acquire<'_> {
        ready(Err("down"))
    }
}

async fn a_fallible_limiter_gives_results(_: Rig<impl Clock>) {
    let items: Vec<_> = (0..2).rate_limit(&Offline).collect().await;
    assert_eq!(items, [0, 1].map(|item| Err(Refused { item, error: "down" })));
}
