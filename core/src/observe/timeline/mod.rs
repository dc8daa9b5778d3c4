//! Recording when each job waited, ran and was held for order.

mod chart;
mod svg;
mod text;

use alloc::collections::BTreeSet;
use alloc::string::ToString;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

pub use chart::Chart;
use chart::{Bar, Panel, Phase};

use super::{Event, Observer, Watch, WatchedJob};
use crate::time::nanos;
use crate::wait::{DefaultLock, WaitList};
use crate::{Clock, Instant};

/// Records jobs on any clock, to draw them as a [`Chart`]. Clones record into the same timeline.
///
/// It keeps a row for every job, so it suits a test or a sample and not a service's whole life.
///
/// ```
/// use core::time::Duration;
/// use futures_util::StreamExt;
/// use paceline::{observe::Timeline, prelude::*, sim::Sim};
///
/// let sim = Sim::new();
/// let (clock, timeline) = (sim.clock(), Timeline::new(sim.clock()));
/// let work = async |seconds| clock.sleep(Duration::from_secs(seconds)).await;
///
/// let jobs = [("slow", 6), ("quick", 2), ("last", 2)].map(|(label, seconds)| timeline.job(label, work(seconds)));
/// let results = jobs.into_iter().parallel_map_ordered(2, |job| job).inspect(|_| timeline.deliver());
/// sim.run(results.count())?;
///
/// let drawn = timeline.chart("limit 2").text(12);
/// assert_eq!(Vec::from_iter(drawn.lines().take(4)), [
///     "limit 2: 6s",
///     "slow  |############|",
///     "quick |####--------|",
///     "last  |....####----|",
/// ]);
/// # Ok::<(), paceline::sim::Stalled>(())
/// ```
#[derive(Clone)]
pub struct Timeline<C> {
    clock: C,
    record: Arc<Record>,
}

type Record = WaitList<DefaultLock, Rows, (), 0>;

#[derive(Default)]
struct Rows {
    all: Vec<Row>,
    /// Those that have an output which has not been delivered.
    held: BTreeSet<usize>,
}

struct Row {
    label: Arc<str>,
    queued: Instant,
    started: Option<Instant>,
    ended: Option<Instant>,
    delivered: Option<Instant>,
    /// How the run is drawn.
    run: Phase,
}

impl<C: Clock + Clone> Timeline<C> {
    /// An empty timeline.
    pub fn new(clock: C) -> Self {
        Self { clock, record: Arc::new(WaitList::new(Rows::default())) }
    }

    /// Gives `job` the next row. It is drawn as waiting from this call until its first poll, and then as running.
    ///
    /// A map calls its closure only when the job can start, so wrap jobs before the map to see them wait.
    pub fn job<F: IntoFuture>(&self, label: impl fmt::Display, job: F) -> Recorded<F, C> {
        self.row(&label).job(job)
    }

    /// As [`job`](Self::job), and a run that ends in `Err` is drawn as failed.
    pub fn try_job<F: IntoFuture<Output = Result<T, E>>, T, E>(
        &self,
        label: impl fmt::Display,
        job: F,
    ) -> Recorded<F, C> {
        self.row(&label).try_job(job)
    }

    /// Notes that a result has reached the consumer: that of the topmost job which has ended and is not yet noted.
    ///
    /// Call it for each result of an ordered map, and the time since the job's end is drawn as held for order.
    pub fn deliver(&self) {
        let now = self.clock.now();
        self.record.with(|rows, _| {
            if let Some(index) = rows.held.pop_first() {
                rows.all[index].delivered = Some(now);
            }
        });
    }

    /// What has been recorded so far, with time counted from the first job's wrapping.
    pub fn chart(&self, title: impl fmt::Display) -> Chart {
        let now = self.clock.now();
        let rows = self.record.with(|rows, _| {
            let origin = rows.all.iter().map(|row| row.queued).min().unwrap_or(now);
            rows.all.iter().map(|row| (row.label.clone(), row.bars(origin, now))).collect()
        });
        Chart::new(Panel { title: printable(&title), rows })
    }

    fn row(&self, label: &dyn fmt::Display) -> Watch<C, TimelineRow> {
        let (label, queued) = (printable(label), self.clock.now());
        let index = self.record.with(|rows, _| {
            rows.all.push(Row { label, queued, started: None, ended: None, delivered: None, run: Phase::Running });
            rows.all.len() - 1
        });
        Watch::new(self.clock.clone(), TimelineRow { record: self.record.clone(), index })
    }
}

type Recorded<F, C> = WatchedJob<<F as IntoFuture>::IntoFuture, <F as IntoFuture>::Output, C, TimelineRow>;

/// `text` with a space for each character that would break a line of text or that XML forbids.
fn printable(text: &dyn fmt::Display) -> Arc<str> {
    text.to_string().replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ").into()
}

impl Row {
    fn bars(&self, origin: Instant, now: Instant) -> Vec<Bar> {
        let end = self.ended.unwrap_or(now);
        let spans = [
            Some((Phase::Waiting, self.queued, self.started.unwrap_or(end))),
            self.delivered.map(|delivered| (Phase::Held, end, delivered)),
            // Last, so that it is drawn on top.
            self.started.map(|started| (self.run, started, end)),
        ];
        (spans.into_iter().flatten())
            .filter(|&(phase, from, to)| from < to || phase == self.run)
            .map(|(phase, from, to)| Bar { phase, from: nanos(from - origin), to: nanos(to.max(from) - origin) })
            .collect()
    }
}

/// The [`Observer`] that fills in one job's row of a [`Timeline`].
#[derive(Clone)]
pub struct TimelineRow {
    record: Arc<Record>,
    index: usize,
}

impl Observer for TimelineRow {
    fn observe(&self, event: Event) {
        self.record.with(|rows, _| {
            let row = &mut rows.all[self.index];
            let since = row.started.unwrap_or(row.queued);
            match event {
                Event::Started { waited } => row.started = Some(since + waited),
                Event::Finished { ran } => row.ended = Some(since + ran),
                Event::Failed { ran: span } | Event::Dropped { ran: span } | Event::Cancelled { waited: span } => {
                    (row.ended, row.run) = (Some(since + span), Phase::Failed);
                }
                Event::Granted { .. } | Event::Refused { .. } => {}
            }
            if let Event::Finished { .. } | Event::Failed { .. } = event {
                rows.held.insert(self.index);
            }
        });
    }
}

impl<C> fmt::Debug for Timeline<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeline").field("jobs", &self.record.with(|rows, _| rows.all.len())).finish_non_exhaustive()
    }
}

impl fmt::Debug for TimelineRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TimelineRow").field("index", &self.index).finish_non_exhaustive()
    }
}
