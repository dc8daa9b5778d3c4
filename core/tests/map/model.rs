//! Every form of the map against a plain model, on random workloads.

use std::cell::RefCell;
use std::time::Duration;

use fastrand::Rng;
use futures_util::StreamExt;
use paceline::prelude::*;
use paceline::sim::Sim;
use paceline::{Inline, Limit, Storage};

#[derive(Clone, Copy, Debug, PartialEq)]
enum OnError {
    CarryOn,
    Cancel,
    Finish,
}

/// Times are nanoseconds, drawn from a range so wide that no two events coincide.
#[derive(Debug)]
struct Workload {
    limit: usize,
    window: usize,
    ordered: bool,
    on_error: OnError,
    /// How long each job takes, and its result.
    jobs: Vec<(u64, Result<usize, usize>)>,
    /// How long the consumer spends on each result.
    body: u64,
}

impl Workload {
    fn random(rng: &mut Rng, limit: usize, window: usize) -> Self {
        let job =
            |id| (rng.u64(1..1 << 40) << rng.u32(..4), if rng.usize(..4 * limit) == 0 { Err(id) } else { Ok(id) });
        let mut jobs: Vec<_> = (0..5 * limit + 5).map(job).collect();
        jobs.truncate(rng.usize(..=jobs.len()));
        let on_error = rng.choice([OnError::CarryOn, OnError::Cancel, OnError::Finish]).unwrap();
        Self { limit, window, ordered: rng.bool(), on_error, jobs, body: rng.u64(1..1 << 42) / limit as u64 }
    }
}

/// When each job started, and what was delivered when.
#[derive(Debug, Default, PartialEq)]
struct History {
    starts: Vec<u64>,
    deliveries: Vec<(u64, Result<usize, usize>)>,
}

fn model(work: &Workload) -> History {
    let mut history = History::default();
    let (mut running, mut waiting) = (Vec::<(u64, usize)>::new(), Vec::<usize>::new());
    let (mut now, mut idle_at, mut failed, mut kept) = (0, 0, false, None);
    let window = if work.ordered { work.window } else { work.limit };
    loop {
        while now >= idle_at
            && let Some(&id) = waiting.first()
            && !(work.ordered && running.iter().any(|&(_, earlier)| earlier < id))
        {
            let result = work.jobs[waiting.remove(0)].1;
            match (result, work.on_error) {
                (Err(_), OnError::Finish) => kept = kept.or(Some(result)),
                _ => {
                    history.deliveries.push((now, result));
                    idle_at = now + work.body;
                }
            }
            if result.is_err() && work.on_error == OnError::Cancel {
                return history;
            }
        }
        while !failed
            && running.len() < work.limit
            && running.len() + waiting.len() < window
            && let Some((span, _)) = work.jobs.get(history.starts.len())
        {
            running.push((now + span, history.starts.len()));
            history.starts.push(now);
        }
        running.sort_unstable();
        match running.first() {
            Some(&(end, id)) if now >= idle_at || end < idle_at => {
                now = end;
                running.remove(0);
                waiting.push(id);
                if work.ordered {
                    waiting.sort_unstable();
                }
                failed |= work.jobs[id].1.is_err() && work.on_error != OnError::CarryOn;
                if work.jobs[id].1.is_err() && work.on_error == OnError::Cancel {
                    running.retain(|&(_, other)| work.ordered && other < id);
                }
            }
            _ if now < idle_at => now = idle_at,
            _ => {
                history.deliveries.extend(kept.map(|error| (now, error)));
                return history;
            }
        }
    }
}

fn actual(work: &Workload, storage: impl Storage) -> History {
    let (sim, history) = (Sim::new(), RefCell::new(History::default()));
    let clock = &sim.clock();
    let job = |&(span, result): &(u64, _)| {
        history.borrow_mut().starts.push(clock.now().as_nanos());
        async move {
            clock.sleep(Duration::from_nanos(span / 2)).await;
            clock.sleep(Duration::from_nanos(span - span / 2)).await;
            result
        }
    };
    let body = |result| {
        history.borrow_mut().deliveries.push((clock.now().as_nanos(), result));
        clock.sleep(Duration::from_nanos(work.body))
    };
    let jobs = work.jobs.iter();
    let ended = match (work.ordered, work.on_error) {
        (false, OnError::CarryOn) => sim.run(jobs.parallel_map(storage, job).for_each(body)),
        (true, OnError::CarryOn) => sim.run(jobs.parallel_map_ordered(storage, job).for_each(body)),
        (false, OnError::Cancel) => sim.run(jobs.try_parallel_map(storage, job).for_each(body)),
        (true, OnError::Cancel) => sim.run(jobs.try_parallel_map_ordered(storage, job).for_each(body)),
        (false, OnError::Finish) => sim.run(jobs.try_parallel_map(storage, job).finish_running().for_each(body)),
        (true, OnError::Finish) => sim.run(jobs.try_parallel_map_ordered(storage, job).finish_running().for_each(body)),
    };
    ended.unwrap();
    history.into_inner()
}

#[test]
fn starts_and_deliveries_match_the_model() {
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let limit = if seed % 40 == 0 { rng.usize(60..200) } else { rng.usize(1..8) };
        let window = limit + rng.usize(..3 * limit);
        let work = Workload::random(rng, limit, window);
        let (heap, expected) = (Limit::new(limit).window(window), model(&work));
        assert_eq!(actual(&work, heap), expected, "seed {seed}");
        assert_eq!(actual(&work, heap.share_task_waker()), expected, "seed {seed}");

        let work = Workload::random(rng, 3, 7);
        assert_eq!(actual(&work, Inline::<3, 7>::new()), model(&work), "seed {seed}");
        let work = Workload::random(rng, 2, 8);
        assert_eq!(actual(&work, 2), model(&work), "seed {seed}");
    }
}

/// Jobs that end at once, yield or sleep, many at the same instant, through two stages and a slow `next` loop.
fn check_chain(seed: u64, limit: usize, storage: impl Storage + Copy) {
    let (sim, rng) = (Sim::new(), &RefCell::new(Rng::with_seed(seed)));
    let clock = &sim.clock();
    let dawdle = move || async move {
        let yields = rng.borrow_mut().u8(..3);
        let millis = rng.borrow_mut().u64(..4).saturating_sub(1);
        for _ in 0..yields {
            super::polling::yield_now().await;
        }
        clock.sleep(Duration::from_millis(millis)).await;
    };
    let running = &RefCell::new([0; 2]);
    let stage = |stage: usize| {
        move |id| async move {
            running.borrow_mut()[stage] += 1;
            assert!(running.borrow()[stage] <= limit, "seed {seed}");
            dawdle().await;
            running.borrow_mut()[stage] -= 1;
            id
        }
    };
    let count = 10 * limit;
    let slowly = |id| async move { (dawdle().await, id).1 };
    let ordered = (0..count).parallel_map_ordered(storage, stage(0)).parallel_map_ordered(storage, stage(1));
    assert_eq!(sim.run(ordered.then(slowly).collect()), Ok(Vec::from_iter(0..count)), "seed {seed}");
    let unordered = (0..count).parallel_map(storage, stage(0)).parallel_map(storage, stage(1));
    let mut ids: Vec<_> = sim.run(unordered.then(slowly).collect()).unwrap();
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(0..count), "seed {seed}");
}

#[test]
fn chains_deliver_everything_once_within_their_limits() {
    for seed in 0..100 {
        super::each_storage!(3, |storage| check_chain(seed, 3, storage));
    }
    for seed in 0..3 {
        check_chain(seed, 300, 300);
    }
}
