//! `rate_limit`, several limits at once, and strict windows.

use std::hint::black_box;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use governor::prelude::StreamRateLimitExt;
use paceline::prelude::*;
use paceline::{InlineWindow, MultiLimiter, Rate, Rule, StrictWindow};
use paceline_smol::SmolClock;
use paceline_tests::bench::{Table, block_on, time};

use crate::{CALLS, PLENTY, per_second, plentiful, quanta, tries, waits};

/// Governor takes nothing atomically from two limiters, so two checks stand in as the nearest thing.
pub fn on_quanta() {
    let mut table = Table::new("Other limiters: taking a free token, on quanta");
    let governor = || governor::RateLimiter::direct(per_second(PLENTY, PLENTY));
    let (bucket, first, second) = (plentiful(quanta()), governor(), governor());
    let items = || stream::iter(0..black_box(CALLS));
    table.row(
        "rate_limit",
        &mut [
            ("paceline", &mut || time(CALLS, || block_on(items().rate_limit(&bucket).count()))),
            ("governor", &mut || time(CALLS, || block_on(items().ratelimit_stream(&first).count()))),
        ],
    );

    let both =
        MultiLimiter::new([(); 2].map(|()| Rule::bucket(Rate::per_second(PLENTY.into()), PLENTY.into())), quanta());
    table.row(
        "MultiLimiter of two buckets",
        &mut [
            ("paceline", &mut || tries(1, || both.try_acquire([1, 1]).is_ok())),
            ("two of governor's", &mut || tries(1, || first.check().is_ok() && second.check().is_ok())),
        ],
    );
}

/// A period holds a few thousand grants, so each call also lets about one expire.
pub fn windows() {
    const PERIOD: Duration = Duration::from_micros(100);
    let mut table = Table::new("Strict window: taking a free token, on std Instant");
    let rate = Rate::new(PLENTY.into(), PERIOD);
    let (heap, inline) =
        (StrictWindow::new(rate, SmolClock::new()), InlineWindow::<_, 8192>::new(rate, SmolClock::new()));
    let log = throttle_net::SlidingWindowLog::new(PLENTY, PERIOD);
    let throttle = Mutex::new(throttle::Throttle::new(PERIOD, PLENTY as usize));
    let on_log = &mut || tries(1, || log.try_acquire());
    let on_throttle = &mut || tries(1, || throttle.lock().unwrap().accept().is_ok());
    for (label, ours) in [
        ("StrictWindow", &mut (|| tries(1, || heap.try_acquire(1).is_ok())) as &mut dyn FnMut() -> _),
        ("InlineWindow", &mut || tries(1, || inline.try_acquire(1).is_ok())),
    ] {
        table.row(label, &mut [("paceline", ours), ("throttle-net", on_log), ("throttle", on_throttle)]);
    }
    table.row(
        "StrictWindow, acquire",
        &mut [
            ("paceline", &mut || waits(1, || heap.acquire(1), |got| got.is_ok())),
            ("throttle-net", &mut || waits(1, || log.acquire(), |got| got.is_ok())),
        ],
    );

    let hour = Duration::from_secs(3600);
    let (ours, log) =
        (StrictWindow::new(Rate::new(500, hour), SmolClock::new()), throttle_net::SlidingWindowLog::new(500, hour));
    assert!((0..500).all(|_| ours.try_acquire(1).is_ok() && log.try_acquire()));
    Table::new("Strict window: a refusal, on std Instant").row(
        "500 grants in the log",
        &mut [
            ("paceline", &mut || tries(1, || ours.try_acquire(1).is_err())),
            ("throttle-net", &mut || tries(1, || !log.try_acquire())),
        ],
    );
}
