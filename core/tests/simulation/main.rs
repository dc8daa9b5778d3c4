//! Whole pipelines that share a pool and a limiter, among cancels, stalls, resizes and frozen waiters.
//!
//! Each part is wrapped in an audit that checks it as it is used. A failure names its seed.

mod crowds;
mod limiter;
mod pipeline;
mod pool;
#[path = "../common/seeds.rs"]
mod seeds;
mod stage;
mod world;

use std::future::poll_fn;
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use paceline::Clock;
use paceline::sim::{Sim, Task};
use pipeline::Pipeline;
use world::World;

/// Turns a busy loop into a failure that names its seed.
fn without_spinning(future: impl Future<Output = ()>) -> impl Future<Output = ()> {
    let (mut future, mut polls) = (Box::pin(future), 0..10_000);
    poll_fn(move |cx| {
        polls.next().expect("a pipeline is in a busy loop");
        future.as_mut().poll(cx)
    })
}

fn simulate(seed: u64) {
    let sim = Sim::with_seed(seed);
    let world = Rc::new(World::new(seed, sim.clock()));
    let launch = || {
        let pipeline = Rc::new(Pipeline::new(world.clone()));
        (pipeline.clone(), sim.spawn(without_spinning(pipeline.run())))
    };
    let mut pipelines: Vec<(Rc<Pipeline>, Task<()>)> = (0..world.pick(1..=3)).map(|_| launch()).collect();
    let mut frozen = Vec::new();

    for _ in 0..world.pick(0..=12) {
        sim.run_for(world.span() * 2);
        pipelines.retain_mut(|(_, task)| task.try_take().is_none());
        pipelines.iter().for_each(|(pipeline, _)| pipeline.check_at_rest());
        world.pool.check_at_rest();
        world.limiter.check_at_rest(world.stall_end.get());

        match world.pick(0..=9) {
            0 if !pipelines.is_empty() => pipelines.swap_remove(world.pick(0..=pipelines.len() - 1)).1.abort(),
            1 => pipelines.push(launch()),
            2..=3 => {
                sim.jump(world.span() * 10);
                world.stall_end.set(world.clock.now());
            }
            4..=5 => {
                let mut waiter = world.limiter.take(world.pick(1..=2) as u64, false);
                frozen.extend((&mut waiter).now_or_never().is_none().then_some(waiter));
            }
            6 => drop(frozen.pop()),
            7 => world.pool.set_limit(world.pick(1..=4)),
            8 => world.pool.set_paused(true),
            _ => world.pool.set_paused(false),
        }
    }

    world.pool.set_paused(false);
    pipelines.into_iter().for_each(|(_, task)| sim.run(task).expect("a pipeline hangs"));
    drop(frozen);
    sim.run_for(Duration::ZERO);
    assert!(!sim.step(), "a task or its timer is left");
    assert_eq!(Rc::strong_count(&world), 1, "an item or a job is not dropped");
    world.pool.check_unused();
    world.limiter.check_bound();
}

// In two halves, which run side by side.
#[test]
fn every_promise_holds_under_even_seeds() {
    seeds::for_each_seed(10_000, |seed| {
        if seed % 2 == 0 {
            simulate(seed)
        }
    });
}

#[test]
fn every_promise_holds_under_odd_seeds() {
    seeds::for_each_seed(10_000, |seed| {
        if seed % 2 == 1 {
            simulate(seed)
        }
    });
}
