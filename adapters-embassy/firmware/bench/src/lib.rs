//! The workload that every measured image runs: 100 jobs, each a timer, 8 at once.

#![no_std]

mod executor;

use embassy_time::Timer;
#[doc(hidden)]
pub use executor::run;

pub const JOBS: u32 = 100;
pub const LIMIT: usize = 8;

/// Waits, and gives `id` back.
pub async fn job(id: u32) -> u32 {
    let millis = if cfg!(feature = "staggered") { 5 + id * 7 % 11 } else { 10 };
    Timer::after_ticks(millis.into()).await;
    id
}

/// Whether `sum` is that of every job's result.
pub fn is_sum_of_all(sum: u32) -> bool {
    sum == (0..JOBS).sum()
}

/// Takes the results of a map, and tells whether they are all there.
#[macro_export]
macro_rules! all_arrive {
    ($results:expr) => {{
        let (mut results, mut sum) = (core::pin::pin!($results), 0);
        while let Some(id) = futures_util::StreamExt::next(&mut results).await {
            sum += id;
        }
        $crate::is_sum_of_all(sum)
    }};
}

/// Takes the results of a map, and tells whether they are all there and in order.
#[macro_export]
macro_rules! all_arrive_in_order {
    ($results:expr) => {{
        let (mut results, mut next) = (core::pin::pin!($results), 0);
        while let Some(id) = futures_util::StreamExt::next(&mut results).await {
            assert!(id == next);
            next += 1;
        }
        next == $crate::JOBS
    }};
}

/// Makes an image whose one task works out `$passed`, which may await, and exits with it.
#[macro_export]
macro_rules! image {
    ($passed:expr) => {
        #[embassy_executor::task]
        async fn workload() {
            let passed = $passed;
            board::exit(passed);
        }

        #[cortex_m_rt::entry]
        fn main() -> ! {
            board::init();
            $crate::run(|spawner| spawner.spawn(workload().unwrap()))
        }
    };
}
