//! The workload on futures-buffered's `buffered_ordered`.

#![no_std]
#![no_main]

use bench::{JOBS, LIMIT, job};
use futures_buffered::BufferedStreamExt;
use futures_util::{StreamExt, stream};

bench::image!(bench::all_arrive_in_order!(stream::iter(0..JOBS).map(job).buffered_ordered(LIMIT)));
