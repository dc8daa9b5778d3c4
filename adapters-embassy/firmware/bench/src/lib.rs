//! The workload that every measured image runs: 100 jobs, each a timer, 8 at once.

#![no_std]

mod executor;

use embassy_time::{Instant, Timer};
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

/// The same, but it fails if it ends on one tick in 16.
pub async fn fallible_job(id: u32) -> Result<u32, ()> {
    let id = job(id).await;
    if Instant::now().as_ticks().is_multiple_of(16) { Err(()) } else { Ok(id) }
}

/// Whether `sum` is that of every job's result.
pub fn is_sum_of_all(sum: u32) -> bool {
    sum == (0..JOBS).sum()
}

/// Runs `$take` on each result of a map, in a loop over `next`.
#[cfg(not(feature = "for-each"))]
#[macro_export]
macro_rules! take_each {
    ($results:expr, |$id:ident| $take:expr) => {
        let mut results = core::pin::pin!($results);
        while let Some($id) = futures_util::StreamExt::next(&mut results).await {
            $take;
        }
    };
}

/// Runs `$take` on each result of a map, through its `for_each`.
#[cfg(feature = "for-each")]
#[macro_export]
macro_rules! take_each {
    ($results:expr, |$id:ident| $take:expr) => {
        $results
            .for_each(|$id| {
                $take;
                core::future::ready(())
            })
            .await;
    };
}

/// Takes the results of a map, and tells whether they are all there.
#[macro_export]
macro_rules! all_arrive {
    ($results:expr) => {{
        let mut sum = 0;
        $crate::take_each!($results, |id| sum += id);
        $crate::is_sum_of_all(sum)
    }};
}

/// Takes the results of a map, and tells whether they are all there and in order.
#[macro_export]
macro_rules! all_arrive_in_order {
    ($results:expr) => {{
        let mut next = 0;
        $crate::take_each!($results, |id| next += u32::from(id == next));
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
