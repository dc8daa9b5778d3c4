//! A thread that looks on: the jobs keep moving, the bucket keeps its bound in every span, and memory stays flat.

use std::alloc::System;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use cap::Cap;

use crate::load::{BURST, Load, MOST_COST, Runtime, TOKENS_A_SECOND};

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

const HANG: Duration = Duration::from_secs(60);

/// How far memory may swing with the sizes of the maps that happen to be running.
const SWING: usize = 512 << 10;

pub fn until_settled<R: Runtime>(load: &Load<R>) -> String {
    let (start, jobs, slack) = (Instant::now(), load.fates.len(), load.bucket.clock().slack());
    let earned = |time: Duration| (time.as_nanos() * u128::from(TOKENS_A_SECOND) / 1_000_000_000) as i64;
    // Each thread may have been granted tokens that it has yet to count.
    let allowance = (BURST + crate::threads() as u64 * MOST_COST) as i64 + earned(slack) + 1;
    let (mut settled, mut moved, mut least_lead, mut closest) = (0, start, 0, 0);
    // The least memory in use during each tenth of the jobs.
    let mut memory = [usize::MAX; 11];
    while settled < jobs {
        std::thread::sleep(Duration::from_millis(2));
        let (before, tokens, after) = (start.elapsed(), load.tokens.load(SeqCst) as i64, start.elapsed());
        closest = closest.max(tokens - earned(after) - least_lead);
        assert!(closest <= allowance, "the bucket ran {closest} tokens ahead of its rate");
        least_lead = least_lead.min(tokens - earned(before));

        if settled != load.settled.load(SeqCst) {
            (settled, moved) = (load.settled.load(SeqCst), Instant::now());
        }
        assert!(moved.elapsed() < HANG, "it hangs after {settled} jobs");
        let tenth = &mut memory[settled.min(jobs) * 10 / jobs];
        *tenth = (HEAP.allocated() - jobs).min(*tenth);
    }
    let (early, late) = (memory[1], memory[8]);
    assert!(early.max(late) < usize::MAX, "the run was too short to sample its memory");
    assert!(late <= early + SWING, "memory grew from {early} to {late} bytes");
    format!(
        "{:.1?}; the bucket was at most {closest} tokens ahead, of {allowance} allowed; heap {} KB early and {} KB late",
        start.elapsed(),
        early >> 10,
        late >> 10
    )
}
