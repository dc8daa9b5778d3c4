//! What a pool costs.

#![no_std]
#![no_main]

use paceline::Pool;

static POOL: Pool = Pool::new(3);

bench::image!(POOL.run(bench::job(0)).await == Ok(0));
