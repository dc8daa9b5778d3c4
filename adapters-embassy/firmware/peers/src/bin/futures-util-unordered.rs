//! The workload on futures-util's `buffer_unordered`.

#![no_std]
#![no_main]

use bench::{JOBS, LIMIT, job};
use futures_util::{StreamExt, stream};

bench::image!(bench::all_arrive!(stream::iter(0..JOBS).map(job).buffer_unordered(LIMIT)));
