//! Limiters beside their peers, each on the same source of time as ours.

mod bucket;
mod keyed;
mod others;
mod waiting;

use std::num::NonZeroU32;
use std::sync::Barrier;
use std::time::Duration;

use paceline::{Clock, QuantaClock, Rate, TokenBucket};
use paceline_tests::bench::{Sample, block_on};
use paceline_tokio::TokioClock;

const CALLS: u64 = 200_000;

/// Both a rate and a burst that no row uses up.
const PLENTY: u32 = 1_000_000_000;

fn main() {
    bucket::free_tokens();
    bucket::refusals();
    bucket::unshared();
    others::on_quanta();
    others::windows();
    waiting::crowds();
    waiting::fine_rate();
    waiting::cancelling();
    keyed::on_the_heap();
    keyed::other_ways_in();
    keyed::inline();
}

fn quanta() -> QuantaClock<TokioClock> {
    QuantaClock::new(TokioClock::new())
}

fn per_second(rate: u32, burst: u32) -> governor::Quota {
    governor::Quota::per_second(NonZeroU32::new(rate).unwrap()).allow_burst(NonZeroU32::new(burst).unwrap())
}

fn plentiful<C: Clock>(clock: C) -> TokenBucket<C> {
    TokenBucket::new(Rate::per_second(PLENTY.into()), PLENTY.into(), clock)
}

/// Runs `work` on each of `threads` threads at once, and times them from the first start to the last end.
fn on_threads(threads: u64, work: impl Fn(u64) + Sync) -> Sample {
    let start = Barrier::new(threads as usize);
    let run = |thread| {
        start.wait();
        let began = std::time::Instant::now();
        work(thread);
        (began, std::time::Instant::now())
    };
    let (began, ended): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
        let handles: Vec<_> = (0..threads).map(|thread| scope.spawn(move || run(thread))).collect();
        handles.into_iter().map(|handle| handle.join().unwrap()).unzip()
    });
    let elapsed = *ended.iter().max().unwrap() - *began.iter().min().unwrap();
    let together = ended.iter().min().unwrap().saturating_duration_since(*began.iter().max().unwrap());
    // Threads that took turns did not contend, so such a round must not be the best one.
    Sample { operations: threads * CALLS, elapsed: if together >= elapsed / 2 { elapsed } else { Duration::MAX } }
}

fn tries(threads: u64, granted: impl Fn() -> bool + Sync) -> Sample {
    on_threads(threads, |_| (0..CALLS).for_each(|_| assert!(granted())))
}

fn waits<F: Future>(
    threads: u64,
    acquire: impl Fn() -> F + Sync,
    granted: impl Fn(F::Output) -> bool + Sync,
) -> Sample {
    on_threads(threads, |_| {
        block_on(async {
            for _ in 0..CALLS {
                assert!(granted(acquire().await));
            }
        });
    })
}
