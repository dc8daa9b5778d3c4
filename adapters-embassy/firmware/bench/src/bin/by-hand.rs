//! The floor: 8 workers that share a counter. It gives no stream, order or backpressure.

#![no_std]
#![no_main]

use core::cell::Cell;

use bench::{JOBS, LIMIT, job};
use embassy_futures::join::join_array;

bench::image!({
    let (next, sum) = (Cell::new(0), Cell::new(0));
    let worker = async || {
        while next.get() < JOBS {
            let id = job(next.replace(next.get() + 1)).await;
            sum.set(sum.get() + id);
        }
    };
    join_array::<_, LIMIT>(core::array::from_fn(|_| worker())).await;
    bench::is_sum_of_all(sum.get())
});
