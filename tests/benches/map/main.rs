//! The map beside futures-util, futures-buffered and futures-concurrency.

mod jobs;

use std::future::ready;
use std::hint::black_box;
use std::pin::pin;

use futures_buffered::BufferedStreamExt;
use futures_util::{Stream, StreamExt, stream};
use paceline::Limit;
use paceline::prelude::*;
use paceline_tests::bench::{Sample, Table, drive, time};

use jobs::{Yard, yield_once};

const ITEMS: usize = 100_000;

/// Takes every item with a plain `next` loop, and gives their number.
async fn drain(results: impl Stream) -> usize {
    let (mut results, mut count) = (pin!(results), 0);
    while let Some(result) = results.next().await {
        black_box(result);
        count += 1;
    }
    count
}

/// Times `items` items through `work`, releasing `batch` parked jobs whenever it is idle.
#[inline(never)]
fn sample(items: usize, batch: usize, work: impl AsyncFnOnce(&Yard) -> usize) -> Sample {
    let yard = Yard::new(items);
    time(items as u64, || assert_eq!(drive(work(&yard), || yard.release(batch)), items))
}

/// The rows for one kind of job: each limit, unordered and ordered.
macro_rules! rows {
    ($table:expr, $kind:expr, $batch:expr, |$yard:pat_param| $job:expr) => {
        for limit in black_box([8, 256, 4096]) {
            macro_rules! contender {
                (|$source:ident, $make:ident| $map:expr) => {
                    &mut || {
                        sample(ITEMS, $batch, async |$yard| {
                            let ($source, $make) = (stream::iter(0..black_box(ITEMS)), $job);
                            drain($map).await
                        })
                    }
                };
            }
            $table.row(
                &format!("{}, unordered, limit {limit}", $kind),
                &mut [
                    ("paceline", contender!(|ids, job| ids.parallel_map(limit, job))),
                    ("futures-buffered", contender!(|ids, job| ids.map(job).buffered_unordered(limit))),
                    ("futures-util", contender!(|ids, job| ids.map(job).buffer_unordered(limit))),
                ],
            );
            let wide = Limit::new(limit).window(32 * limit);
            $table.row(
                &format!("{}, ordered, limit {limit}", $kind),
                &mut [
                    ("paceline", contender!(|ids, job| ids.parallel_map_ordered(wide, job))),
                    ("futures-buffered", contender!(|ids, job| ids.map(job).buffered_ordered(limit))),
                    ("futures-util", contender!(|ids, job| ids.map(job).buffered(limit))),
                ],
            );
        }
    };
}

fn main() {
    let mut table = Table::new("Heap map, an item");
    rows!(table, "ready at once", 0, |_| ready);
    rows!(table, "wakes itself once", 0, |_| yield_once);
    rows!(table, "parks, 32 woken at a time", 32, |yard| |id| yard.job(id));
    rows!(table, "parks, 1 woken at a time", 1, |yard| |id| yard.job(id));
}
