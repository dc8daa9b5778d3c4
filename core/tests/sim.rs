//! The simulator.

use std::cell::RefCell;
use std::collections::HashSet;
use std::future::{pending, poll_fn};
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use paceline::sim::Sim;
use paceline::{Clock, DynClock, Instant, TimedOut};

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

type Log<T> = Rc<RefCell<Vec<T>>>;

/// Spawns a task that sleeps 100 ms three times, and notes when it wakes.
fn three_naps(sim: &Sim) -> Log<Duration> {
    let (log, clock) = (Log::default(), sim.clock());
    let seen = log.clone();
    sim.spawn(async move {
        for _ in 0..3 {
            clock.sleep(ms(100)).await;
            seen.borrow_mut().push(clock.now() - Instant::ZERO);
        }
    });
    log
}

#[test]
fn running_for_a_span_stops_at_its_end() {
    let sim = Sim::new();
    let log = three_naps(&sim);
    sim.run_for(ms(250));
    assert_eq!((log.take(), sim.elapsed()), (vec![ms(100), ms(200)], ms(250)));
    sim.run_for(ms(50));
    assert_eq!(log.take(), [ms(300)]);
}

#[test]
fn a_step_is_one_poll() {
    let sim = Sim::new();
    three_naps(&sim);
    let times: Vec<_> = std::iter::from_fn(|| sim.step().then(|| sim.elapsed())).collect();
    assert_eq!(times, [0, 100, 200, 300].map(ms));
}

#[test]
fn a_jump_polls_nothing_and_makes_timers_late() {
    let sim = Sim::new();
    let log = three_naps(&sim);
    sim.run_for(Duration::ZERO);
    sim.jump(ms(1000));
    assert_eq!(log.take(), []);
    sim.run_for(ms(200));
    assert_eq!(log.take(), [1000, 1100, 1200].map(ms));
}

#[test]
fn a_stall_is_an_error_that_says_when() {
    let sim = Sim::new();
    three_naps(&sim);
    sim.spawn(sim.clock().sleep(Duration::MAX));
    let stalled = sim.run(pending::<()>()).unwrap_err();
    assert_eq!((stalled.after, stalled.tasks), (ms(300), 1));
    assert!(stalled.to_string().contains("stalled after 300ms with no timer left"));
}

#[test]
fn a_dropped_timer_does_not_move_time() {
    let sim = Sim::new();
    let clock = sim.clock();
    sim.run(clock.timeout(ms(500), clock.sleep(ms(10)))).unwrap().unwrap();
    assert!(!sim.step());
    assert_eq!(sim.elapsed(), ms(10));
}

/// The order in which eight tasks wake from sleeps that end together.
fn waking_order(sim: Sim) -> Vec<u32> {
    let log = Log::default();
    for id in 0..8 {
        let (log, nap) = (log.clone(), sim.clock().sleep(ms(5)));
        sim.spawn(async move {
            nap.await;
            log.borrow_mut().push(id);
        });
    }
    sim.run_for(ms(5));
    log.take()
}

#[test]
fn equal_deadlines_fire_in_the_order_first_polled() {
    assert_eq!(waking_order(Sim::new()), [0, 1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn a_seed_shuffles_repeatably() {
    let orders = || (0..20).map(|seed| waking_order(Sim::with_seed(seed))).collect::<Vec<_>>();
    assert_eq!(orders(), orders());
    assert_eq!(orders().into_iter().collect::<HashSet<_>>().len(), 20);
}

#[test]
fn seeds_for_jitter_follow_the_seed_through_an_erased_clock() {
    let draw = |seed| {
        let clock = DynClock::new(Sim::with_seed(seed).clock());
        [clock.next_seed().unwrap(), clock.next_seed().unwrap()]
    };
    assert_eq!(draw(1), draw(1));
    assert_ne!(draw(1), draw(2));
    assert_ne!(draw(1)[0], draw(1)[1]);
}

#[test]
fn tasks_spawn_and_await_tasks() {
    let sim = Sim::new();
    let (spawner, clock) = (sim.spawner(), sim.clock());
    let outer = sim.spawn(async move {
        spawner.spawn(clock.sleep(ms(7))).await;
        42
    });
    assert_eq!((sim.run(outer), sim.elapsed()), (Ok(42), ms(7)));
}

#[test]
fn aborting_a_task_or_dropping_the_simulation_drops_its_future() {
    let sim = Sim::new();
    let held = Rc::new(());
    let [first, _second] = [(); 2].map(|()| {
        let (held, nap) = ((held.clone(), sim.spawner()), sim.clock().sleep(ms(5)));
        sim.spawn(async move {
            nap.await;
            drop(held);
        })
    });
    sim.run_for(ms(1));
    first.abort();
    assert_eq!(Rc::strong_count(&held), 2);
    drop(sim);
    assert_eq!(Rc::strong_count(&held), 1);
}

#[test]
fn a_wake_for_an_ended_task_does_not_poll_its_successor() {
    let sim = Sim::new();
    let stale = sim.run(sim.spawn(poll_fn(|cx| Poll::Ready(cx.waker().clone())))).unwrap();
    sim.spawn(pending::<()>());
    assert!(sim.step());
    stale.wake();
    assert!(!sim.step());
}

#[test]
fn a_sleep_wakes_the_task_that_polled_it_last() {
    let sim = Sim::new();
    let mut nap = pin!(sim.clock().sleep(ms(5)));
    assert!(nap.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    assert_eq!((sim.run(nap), sim.elapsed()), (Ok(()), ms(5)));
}

#[test]
fn a_task_aborted_before_its_poll_leaves_no_poll_to_its_successor() {
    let sim = Sim::new();
    sim.spawn(pending::<()>()).abort();
    assert_eq!(sim.run(pending::<()>()).unwrap_err().tasks, 0);
    sim.spawn(pending::<()>()).abort();
    sim.spawn(pending::<()>());
    assert_eq!([sim.step(), sim.step()], [true, false]);
}

#[test]
fn an_erased_clock_sleeps_and_times_out() {
    let sim = Sim::new();
    let clock = DynClock::new(sim.clock());
    assert_eq!((sim.run(clock.timeout(ms(5), clock.sleep(ms(6)))), sim.elapsed()), (Ok(Err(TimedOut)), ms(5)));
    assert_eq!(TimedOut.to_string(), "the job did not end within its time limit");
}

#[test]
fn instants_move_by_a_span_and_stop_at_either_end() {
    let mut time = Instant::from_nanos(1);
    time += ms(3);
    assert_eq!([time, time - ms(1), time - ms(4)].map(Instant::as_nanos), [3_000_001, 2_000_001, 0]);
    time += Duration::MAX;
    assert_eq!(time, Instant::NEVER);
}
