//! The workload on futures-util's `buffered`.

#![no_std]
#![no_main]

use bench::{JOBS, LIMIT, job};
use futures_util::{StreamExt, stream};

bench::image!(bench::all_arrive_in_order!(stream::iter(0..JOBS).map(job).buffered(LIMIT)));
