//! Counters, events and timelines, on the simulator.

use std::cell::RefCell;
use std::fmt::{Debug, Write};
use std::future::{Ready, pending, ready};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt};
use paceline::observe::{Chart, Counters, Event, Observer, Timeline, Tracer, Watch};
use paceline::prelude::*;
use paceline::sim::Sim;
use paceline::{Limit, Limiter, Pool, YieldError};
use tracing::span;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

async fn after<T>(sim: &Sim, millis: u64, output: T) -> T {
    sim.clock().sleep(ms(millis)).await;
    output
}

#[derive(Default)]
struct Log(RefCell<Vec<Event>>);

impl Observer for Log {
    fn observe(&self, event: Event) {
        self.0.borrow_mut().push(event);
    }
}

#[test]
fn a_map_that_fails_counts_finished_failed_and_dropped_jobs() {
    let (sim, counters) = (Sim::new(), Counters::new());
    let watch = Watch::new(sim.clock(), &counters);
    let jobs = [(10, Ok(())), (100, Ok(())), (20, Err(())), (10, Ok(()))].into_iter();
    let results = jobs.try_parallel_map(2, |(millis, output)| watch.try_job(after(&sim, millis, output)));
    assert_eq!(sim.run(results.collect()), Ok(vec![Ok(()), Err(())]));
    let counts = counters.read();
    assert_eq!((counts.started, counts.finished, counts.failed, counts.dropped, counts.running()), (3, 1, 1, 1, 0));
    assert_eq!((counts.waited, counts.ran), (ms(0), ms(10 + 30 + 20)));
}

#[test]
fn each_request_to_a_pool_ends_in_one_event_that_both_observers_get() {
    let (sim, pool, log, counters) = (Sim::new(), Pool::new(1), Log::default(), Counters::new());
    let watch = Watch::new(sim.clock(), (&log, &counters));
    let script = async {
        let held = watch.try_acquire(pool.try_acquire(1)).unwrap();
        watch.try_acquire(pool.try_acquire(1)).unwrap_err();
        sim.clock().timeout(ms(5), watch.acquire(pool.acquire(1))).await.unwrap_err();
        let next = watch.acquire(pool.acquire(1));
        drop(after(&sim, 20, held).await);
        drop(next.await.unwrap());
        pool.close();
        pool.run(watch.job(ready(()))).await.unwrap_err();
    };
    sim.run(script).unwrap();
    let right = [
        Event::Granted { waited: ms(0) },
        Event::Refused { waited: ms(0) },
        Event::Cancelled { waited: ms(5) },
        Event::Granted { waited: ms(20) },
        Event::Cancelled { waited: ms(0) },
    ];
    assert_eq!(*log.0.borrow(), right);
    let counts = counters.read();
    assert_eq!((counts.granted, counts.refused, counts.cancelled, counts.waited), (2, 1, 2, ms(25)));
}

#[test]
fn a_watched_limiter_fits_where_a_limiter_does() {
    struct OnlySmall;
    impl Limiter for OnlySmall {
        type Error = ();
        type OnRefusal = YieldError;
        type Acquire<'a> = Ready<Result<(), ()>>;
        fn acquire(&self, cost: u64) -> Self::Acquire<'_> {
            ready(if cost < 5 { Ok(()) } else { Err(()) })
        }
    }

    let (sim, counters) = (Sim::new(), Counters::new());
    let limiter = Watch::new(sim.clock(), &counters).limiter(OnlySmall);
    let passed = [1, 9, 2].into_iter().rate_limit_by(&limiter, |&cost| cost).map(|item| item.is_ok());
    assert_eq!(sim.run(passed.collect()), Ok(vec![true, false, true]));
    assert_eq!((counters.read().granted, counters.read().refused), (2, 1));
}

#[test]
fn events_reach_tracing_with_their_fields() {
    struct Lines(Arc<Mutex<String>>);
    impl tracing::Subscriber for Lines {
        fn event(&self, event: &tracing::Event<'_>) {
            let mut lines = self.0.lock().unwrap();
            write!(lines, "{} {}", event.metadata().level(), event.metadata().target()).unwrap();
            event.record(&mut |field: &tracing::field::Field, value: &dyn Debug| {
                write!(lines, " {field}={value:?}").unwrap()
            });
            lines.push('\n');
        }
        fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
            true
        }
        fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
            span::Id::from_u64(1)
        }
        fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
        fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
        fn enter(&self, _: &span::Id) {}
        fn exit(&self, _: &span::Id) {}
    }

    let (sim, lines) = (Sim::new(), Arc::new(Mutex::new(String::new())));
    let job = Watch::new(sim.clock(), Tracer::new("uploads")).try_job(after(&sim, 30, Err::<(), _>(())));
    tracing::subscriber::with_default(Lines(lines.clone()), || assert_eq!(sim.run(job), Ok(Err(()))));
    let right = "DEBUG paceline message=started name=\"uploads\" waited=0ns\n\
                 INFO paceline message=failed name=\"uploads\" ran=30ms\n";
    assert_eq!(*lines.lock().unwrap(), right);
}

#[test]
fn text_shows_failed_unfinished_and_instant_jobs() {
    let (sim, pool) = (Sim::new(), Pool::new(1));
    let timeline = Timeline::new(sim.clock());
    let jobs = [("ok", 40, Ok(())), ("bad", 20, Err(())), ("instant", 0, Ok(()))];
    let jobs = jobs.map(|(label, millis, output)| pool.run(timeline.try_job(label, after(&sim, millis, output))));
    let _never_polled = timeline.job("unpolled", pending::<()>());
    sim.run(join_all(jobs)).unwrap();
    let mut endless = timeline.job("endless", pending::<()>());
    assert_eq!((&mut endless).now_or_never(), None);
    sim.run_for(ms(40));
    let right = "\
pool of 1: 100ms
ok       |####      |
bad      |....xx    |
instant  |......#   |
unpolled |..........|
endless  |      ####|

. waiting   # running   x failed or dropped
";
    assert_eq!(timeline.chart("pool of 1").text(10), right);
}

#[test]
fn labels_stay_text_and_odd_sizes_draw() {
    let sim = Sim::new();
    let timeline = Timeline::new(sim.clock());
    assert_eq!(timeline.chart("empty").text(0), "empty: 0ns\n\n\n");
    sim.run(timeline.job("<a>&\n\u{1b}b", ready(()))).unwrap();
    let chart = timeline.chart("</svg>");
    assert_eq!(chart.text(0).lines().nth(1), Some("<a>&  b |#|"));
    assert_eq!(chart.text(usize::MAX).lines().nth(1).map(str::len), Some(1_010));
    assert!(chart.svg().contains(">&lt;a&gt;&amp;  b</text>"));
    assert_eq!(chart.svg().matches("</svg>").count(), 1);
}

/// Sixteen jobs of 100 ms, but for a first of 500 ms, four at once and in order.
fn one_slow_job(window: usize) -> Chart {
    let sim = Sim::new();
    let timeline = Timeline::new(sim.clock());
    let job = |id| timeline.job(format_args!("job {id}"), after(&sim, if id == 1 { 500 } else { 100 }, ()));
    let jobs = Vec::from_iter((1..=16).map(job));
    let results = jobs.into_iter().parallel_map_ordered(Limit::new(4).window(window), |job| job);
    assert_eq!(sim.run(results.inspect(|()| timeline.deliver()).count()), Ok(16));
    timeline.chart(format_args!("Limit 4, window {window}"))
}

#[test]
fn the_picture_in_the_docs_is_current() {
    let chart = one_slow_job(4).above(one_slow_job(16));
    let headings = chart.text(8).lines().filter(|line| line.starts_with("Limit")).collect::<Vec<_>>().join("; ");
    assert_eq!(headings, "Limit 4, window 4: 800ms; Limit 4, window 16: 500ms");

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/timeline.svg");
    if std::env::var_os("REDRAW").is_some() {
        std::fs::write(path, chart.svg()).unwrap();
    }
    let saved = std::fs::read_to_string(path).unwrap();
    assert!(saved.lines().eq(chart.svg().lines()), "docs/timeline.svg is stale: run this test with REDRAW=1");
}

#[test]
fn a_job_counts_as_running_from_its_first_poll_until_it_is_dropped() {
    let counters = Counters::new();
    let watch = Watch::new(Sim::new().clock(), &counters);
    let mut jobs = [(); 3].map(|()| watch.job(pending::<()>()));
    jobs[..2].iter_mut().for_each(|job| assert_eq!(job.now_or_never(), None));
    assert_eq!(counters.read().running(), 2);
    drop(jobs);
    assert_eq!(counters.read().running(), 0);
}

#[test]
fn text_rounds_to_the_nearest_column_and_shows_a_job_at_the_very_end() {
    let sim = Sim::new();
    let timeline = Timeline::new(sim.clock());
    for (label, millis) in [("a", 20), ("b", 10), ("c", 0)] {
        sim.run(timeline.job(label, after(&sim, millis, ()))).unwrap();
    }
    let text = timeline.chart("").text(10);
    assert_eq!(
        text.lines().skip(1).take(3).collect::<Vec<_>>(),
        ["a |#######   |", "b |       ###|", "c |         #|"]
    );
}

#[test]
fn the_time_axis_has_at_most_nine_round_ticks() {
    for (millis, right) in [
        (150, "0 20ms 40ms 60ms 80ms 100ms 120ms 140ms"),
        (210, "0 50ms 100ms 150ms 200ms"),
        (500, "0 100ms 200ms 300ms 400ms 500ms"),
    ] {
        let sim = Sim::new();
        let timeline = Timeline::new(sim.clock());
        sim.run(timeline.job("job", after(&sim, millis, ()))).unwrap();
        let svg = timeline.chart("").svg();
        let ticks = svg.lines().filter_map(|line| line.split_once(r#""middle">"#)?.1.strip_suffix("</text>"));
        assert_eq!(ticks.collect::<Vec<_>>().join(" "), right);
    }
}
