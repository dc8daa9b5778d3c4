//! The other doors: inline storage, `try_`, `for_each` and chains.

use std::cell::Cell;
use std::convert::Infallible;
use std::num::NonZeroUsize;

use futures_buffered::BufferedTryStreamExt;
use futures_concurrency::prelude::ConcurrentStream;
use futures_concurrency::stream::StreamExt as _;
use futures_util::{FutureExt, TryStreamExt};
use paceline::{Inline, Limit};

use crate::prelude::*;

/// A row of named contenders, each an expression that counts the items that it has run through `$job`.
macro_rules! row {
    ($table:expr, $label:expr, |$yard:pat_param| $make:expr, $job:ident, $($name:literal => $count:expr),+ $(,)?) => {
        $table.row(&$label, &mut [$(($name, &mut || sample(ITEMS, 3, async |$yard| {
            let $job = $make;
            $count.await
        }))),+])
    };
}

/// Counts the calls of the body that `$all` is given.
macro_rules! counting {
    (|$tick:ident| $all:expr) => {
        async {
            let count = &Cell::new(0);
            let $tick = |id: usize| count.set(count.get() + usize::from(black_box(id) < ITEMS));
            $all.await;
            count.get()
        }
    };
}

macro_rules! rows {
    ($table:expr, $kind:expr, |$yard:pat_param| $make:expr) => {
        row!($table, format!("Inline<8>, unordered, {}", $kind), |$yard| $make, job,
            "paceline" => drain(ids(ITEMS).parallel_map(Inline::<8>::new(), job)),
            "futures-buffered" => drain(ids(ITEMS).map(job).buffered_unordered(8)),
        );
        row!($table, format!("Inline<8, 256>, ordered, {}", $kind), |$yard| $make, job,
            "paceline" => drain(ids(ITEMS).parallel_map_ordered(Inline::<8, 256>::new(), job)),
            "futures-buffered" => drain(ids(ITEMS).map(job).buffered_ordered(8)),
        );
        row!($table, format!("try_, unordered, {}", $kind), |$yard| $make, job,
            "paceline" => drain(ids(ITEMS).try_parallel_map(50, |id| job(id).never_error())),
            "futures-buffered" => drain(ids(ITEMS).map(|id| Ok(job(id).never_error())).try_buffered_unordered(50)),
            "futures-util" => drain(ids(ITEMS).map(|id| Ok(job(id).never_error())).try_buffer_unordered(50)),
        );
        row!($table, format!("try_, ordered, {}", $kind), |$yard| $make, job,
            "paceline" => drain(ids(ITEMS).try_parallel_map_ordered(Limit::new(50).window(1600), |id| job(id).never_error())),
            "futures-buffered" => drain(ids(ITEMS).map(|id| Ok(job(id).never_error())).try_buffered_ordered(50)),
            "futures-util" => drain(ids(ITEMS).map(|id| Ok(job(id).never_error())).try_buffered(50)),
        );
        row!($table, format!("for_each, {}", $kind), |$yard| $make, job,
            "paceline" => counting!(|tick| ids(ITEMS).parallel_map(50, job).for_each(|id| async move { tick(id) })),
            "futures-buffered" => counting!(|tick| BufferedStreamExt::for_each_concurrent(ids(ITEMS), 50, |id| job(id).map(tick))),
            "futures-util" => counting!(|tick| StreamExt::for_each_concurrent(ids(ITEMS), 50, |id| job(id).map(tick))),
            "futures-concurrency" => counting!(|tick| ids(ITEMS).co().limit(NonZeroUsize::new(50)).for_each(|id| job(id).map(tick))),
        );
        row!($table, format!("try_for_each, {}", $kind), |$yard| $make, job,
            "paceline" => counting!(|tick| ids(ITEMS).try_parallel_map(50, |id| job(id).never_error())
                .try_for_each(|id| ready(id).map(tick).never_error()).map(drop::<Result<(), Infallible>>)),
            "futures-buffered" => counting!(|tick| ids(ITEMS).map(|id| job(id).never_error()).buffered_unordered(50)
                .try_for_each(|id| ready(id).map(tick).never_error()).map(drop)),
        );
        row!($table, format!("two stages, {}", $kind), |$yard| $make, job,
            "paceline" => drain(ids(ITEMS).parallel_map(50, job).parallel_map(5, yield_once)),
            "futures-buffered" => drain(ids(ITEMS).map(job).buffered_unordered(50).map(yield_once).buffered_unordered(5)),
            "futures-util" => drain(ids(ITEMS).map(job).buffer_unordered(50).map(yield_once).buffer_unordered(5)),
        );
    };
}

pub fn run() {
    let mut table = Table::new("Map by form, an item");
    rows!(table, "ready", |_| ready::<usize>);
    rows!(table, "parks", |yard| |id| yard.job(id));
}
