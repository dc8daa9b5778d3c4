//! The workload on `parallel_map_ordered`.

#![no_std]
#![no_main]

use bench::{JOBS, LIMIT, job};
use paceline::Inline;
use paceline::prelude::*;

bench::image!(bench::all_arrive_in_order!((0..JOBS).parallel_map_ordered(Inline::<LIMIT>::new(), job)));
