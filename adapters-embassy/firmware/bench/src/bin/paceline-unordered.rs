//! The workload on `parallel_map`.

#![no_std]
#![no_main]

use bench::{JOBS, LIMIT, job};
use paceline::Inline;
use paceline::prelude::*;

bench::image!(bench::all_arrive!((0..JOBS).parallel_map(Inline::<LIMIT>::new(), job)));
