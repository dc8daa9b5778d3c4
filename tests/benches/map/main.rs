//! The map beside futures-util, futures-buffered and futures-concurrency.

mod forms;
mod jobs;
mod runtimes;
mod shapes;
mod waking;

use std::hint::black_box;
use std::pin::pin;

use futures_util::{Stream, StreamExt, stream};
use paceline_tests::bench::{Sample, drive, time};

use jobs::Yard;

const ITEMS: usize = 100_000;

fn ids(items: usize) -> impl Stream<Item = usize> {
    stream::iter(0..black_box(items))
}

/// Takes every item with a plain `next` loop, and gives their number.
async fn drain(results: impl Stream) -> usize {
    let (mut results, mut count) = (pin!(results), 0);
    while let Some(result) = results.next().await {
        black_box(result);
        count += 1;
    }
    count
}

/// Times `work`, which counts its `items`. Whenever it is idle, `batch` parked jobs are woken.
#[inline(never)]
fn sample(items: usize, batch: usize, work: impl AsyncFnOnce(&Yard) -> usize) -> Sample {
    let yard = Yard::new(items);
    time(items as u64, || assert_eq!(drive(work(&yard), || yard.release(batch)), items))
}

/// One row: the three maps over the same `$source` and `$job`, each run by `$run`, which is given `$map`.
macro_rules! versus {
    ($table:expr, $label:expr, unordered, $limit:expr, $($rest:tt)*) => {
        $crate::versus!(@ $table, $label, parallel_map($limit), buffered_unordered, buffer_unordered, $limit, $($rest)*)
    };
    // The window is wide because futures-buffered's has no bound.
    ($table:expr, $label:expr, ordered, $limit:expr, $($rest:tt)*) => {
        $crate::versus!(
            @ $table, $label, parallel_map_ordered(paceline::Limit::new($limit).window(32 * $limit)),
            buffered_ordered, buffered, $limit, $($rest)*
        )
    };
    (
        @ $table:expr, $label:expr, $ours:ident($size:expr), $buffered:ident, $util:ident, $limit:expr,
        |$map:ident| $run:expr
    ) => {
        $table.row(&$label, &mut [
            ("paceline", &mut || {
                macro_rules! $map { ($source:expr, $job:expr) => { $source.$ours(black_box($size), $job) } }
                $run
            }),
            ("futures-buffered", &mut || {
                macro_rules! $map { ($source:expr, $job:expr) => { $source.map($job).$buffered(black_box($limit)) } }
                $run
            }),
            ("futures-util", &mut || {
                macro_rules! $map { ($source:expr, $job:expr) => { $source.map($job).$util(black_box($limit)) } }
                $run
            }),
        ])
    };
}
use versus;

/// An unordered and an ordered row.
macro_rules! both_orders {
    ($table:expr, $label:expr, $limit:expr, $($rest:tt)*) => {{
        $crate::versus!($table, format!("{}, unordered, limit {}", $label, $limit), unordered, $limit, $($rest)*);
        $crate::versus!($table, format!("{}, ordered, limit {}", $label, $limit), ordered, $limit, $($rest)*);
    }};
}
use both_orders;

/// What the rows of every table use.
mod prelude {
    pub use std::future::ready;
    pub use std::hint::black_box;

    pub use futures_buffered::BufferedStreamExt;
    pub use futures_util::StreamExt;
    pub use paceline::prelude::*;
    pub use paceline_tests::bench::Table;

    pub(crate) use crate::jobs::yield_once;
    pub(crate) use crate::{ITEMS, both_orders, drain, ids, sample};
}

fn main() {
    waking::run();
    shapes::run();
    forms::run();
    runtimes::run();
}
