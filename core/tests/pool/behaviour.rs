use std::cell::Cell;
use std::future::{pending, poll_fn, ready};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use paceline::sim::Sim;
use paceline::{AcquireError, Clock, LimitError, Pool, Priority, TryAcquireError};

use crate::Probe;

#[test]
fn waiters_are_not_woken_while_the_slot_is_held() {
    static POOL: Pool = Pool::new(1);
    let sim = Sim::new();
    sim.spawn(POOL.run(sim.clock().sleep(Duration::from_secs(1))));
    sim.run_for(Duration::ZERO);
    let waiters = [(); 2].map(|()| Probe::new(POOL.acquire(1)).queued());
    sim.run_for(Duration::from_secs(1) - Duration::from_nanos(1));
    assert_eq!(waiters.each_ref().map(Probe::wakes), [0, 0]);
    sim.run_for(Duration::from_nanos(1));
    assert_eq!(waiters.each_ref().map(Probe::wakes), [1, 0]);
}

#[test]
fn holders_that_each_want_another_slot_are_reported_as_a_stall() {
    let (sim, pool) = (Sim::new(), Pool::new(2));
    let greedy = || {
        pool.run(async {
            sim.clock().sleep(Duration::from_millis(1)).await;
            pool.acquire(1).await.map(drop)
        })
    };
    assert_eq!(sim.run(join_all([greedy(), greedy()])).unwrap_err().after, Duration::from_millis(1));
    assert_eq!((pool.running(), pool.waiting()), (0, 0));
}

#[test]
fn a_job_that_panics_frees_its_slot_though_its_future_is_kept() {
    let pool = Pool::new(1);
    let mut run = Probe::new(pool.run(poll_fn(|_| -> Poll<()> { panic!("the job fails") })));
    assert!(catch_unwind(AssertUnwindSafe(|| run.poll())).is_err());
    assert_eq!(pool.running(), 0);
}

#[test]
fn a_job_is_dropped_before_its_slot_is_freed() {
    struct Witness<'a>(&'a Pool, &'a Cell<usize>);
    impl Drop for Witness<'_> {
        fn drop(&mut self) {
            self.1.set(self.0.running());
        }
    }

    for outcome in [Poll::Ready(()), Poll::Pending] {
        let (pool, seen) = (Pool::new(1), Cell::new(0));
        let witness = Witness(&pool, &seen);
        let job = poll_fn(move |_| (&witness, outcome).1);
        assert_eq!(pool.run(job).now_or_never().is_some(), outcome.is_ready());
        assert_eq!((seen.get(), pool.running()), (1, 0));
    }
}

#[test]
fn a_lent_job_outlives_a_refusal() {
    let pool = Pool::new(1);
    pool.close();
    let mut job = pin!(async { 7 });
    assert_eq!(pool.run(job.as_mut()).now_or_never(), Some(Err(AcquireError::Closed)));
    assert_eq!(job.now_or_never(), Some(7));
}

#[test]
fn a_waiter_that_no_longer_fits_is_refused_and_the_line_moves_on() {
    let pool = Pool::new(4);
    let _held = pool.try_acquire(1).unwrap();
    let [mut heavy, mut light] = [4, 1].map(|weight| Probe::new(pool.acquire(weight)).queued());
    pool.set_limit(2);
    assert_eq!(heavy.answer().unwrap_err(), AcquireError::TooLarge { asked: 4, most: 2 });
    assert_eq!(light.answer().unwrap().weight(), 1);
}

#[test]
fn every_idle_waiter_sees_a_lull_however_short() {
    static POOL: Pool = Pool::new(1);
    let held = POOL.try_acquire(1).unwrap();
    let mut first = Probe::with_hook(POOL.idle(), || std::mem::forget(POOL.try_acquire(1).unwrap())).queued();
    let mut second = Probe::new(POOL.idle()).queued();
    drop(held);
    first.answer();
    second.answer();
    Probe::new(POOL.idle()).queued();
}

#[test]
fn the_largest_limit_counts_exactly() {
    let pool = Pool::new(usize::MAX);
    for _ in 0..2 {
        let (one, rest) = (pool.try_acquire(1).unwrap(), pool.try_acquire(usize::MAX - 1).unwrap());
        assert_eq!(pool.try_acquire(1).unwrap_err(), TryAcquireError::NotYet(()));
        drop((one, rest));
        assert_eq!(pool.running(), 0);
    }
}

#[test]
fn a_limit_of_zero_is_refused() {
    assert_eq!(Pool::try_new(0).unwrap_err(), LimitError::ZeroLimit);
    let pool = Pool::try_new(2).unwrap();
    assert_eq!(pool.try_set_limit(0), Err(LimitError::ZeroLimit));
    for panic in [catch_unwind(|| _ = Pool::new(0)), catch_unwind(|| pool.set_limit(0))] {
        let panic = panic.unwrap_err();
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        assert_eq!(message, Some(&*LimitError::ZeroLimit.to_string()));
    }
    assert_eq!(pool.limit(), 2);
}

#[test]
fn an_owned_permit_holds_its_slots_on_another_thread() {
    let pool = Arc::new(Pool::new(3));
    let permit = pool.try_acquire_owned(2).unwrap();
    let mut next = Probe::new(pool.acquire_owned(3)).queued();
    std::thread::spawn(move || drop(permit)).join().unwrap();
    let permit = next.answer().unwrap();
    assert_eq!((permit.weight(), pool.running()), (3, 3));
}

#[test]
fn threads_never_exceed_the_limit_and_leave_every_slot_free() {
    let (pool, inside) = (Pool::new(3), AtomicUsize::new(0));
    let work = |weight| {
        for round in 0..2_000 {
            let thread = std::thread::current();
            let mut acquire = Probe::with_hook(pool.acquire(weight), move || thread.unpark());
            let permit = loop {
                match acquire.poll() {
                    Poll::Ready(permit) => break permit.ok(),
                    Poll::Pending if round % 5 == 0 => break None,
                    Poll::Pending => std::thread::park(),
                }
            };
            if permit.is_some() {
                assert!(inside.fetch_add(weight, Ordering::Relaxed) + weight <= 3);
                inside.fetch_sub(weight, Ordering::Relaxed);
            }
        }
    };
    std::thread::scope(|scope| {
        for weight in [1, 2, 2, 3] {
            scope.spawn(move || work(weight));
        }
    });
    assert_eq!((pool.running(), pool.waiting()), (0, 0));
}

#[test]
fn futures_and_permits_cross_threads() {
    fn shareable(_: impl Send + Sync) {}
    let pool = Arc::new(Pool::new(2));
    shareable((pool.acquire(1), pool.acquire_owned(1), pool.run(ready(())), pool.run(pending::<()>()), pool.idle()));
    shareable((pool.try_acquire(1), pool.try_acquire_owned(1)));
}

#[test]
fn an_owned_request_waits_in_its_class() {
    let pool = Arc::new(Pool::new(1));
    let held = pool.try_acquire(1).unwrap();
    let waiters = [Priority::Low, Priority::Normal, Priority::High]
        .map(|class| Probe::new(pool.acquire_owned(1).priority(class)).queued());
    assert_eq!(pool.waiting(), 3);
    drop(held);
    assert_eq!(waiters.each_ref().map(Probe::wakes), [0, 0, 1]);
}

#[test]
fn a_pool_says_whether_it_is_paused_or_closed() {
    let pool = Pool::new(1);
    let state = || (pool.is_paused(), pool.is_closed(), pool.try_acquire(1).err().map(|error| error.to_string()));
    assert_eq!(state(), (false, false, None));
    pool.pause();
    let advice = "the pool is full or paused, or others are ahead in line: try again later";
    assert_eq!(state(), (true, false, Some(advice.into())));
    pool.resume();
    pool.close();
    assert_eq!(state(), (false, true, Some(AcquireError::Closed.to_string())));
}

#[test]
fn a_full_or_crowded_pool_still_names_each_cause_of_a_refusal() {
    let pool = Pool::new(3);
    let refusals = || [1, 3, 4].map(|weight| pool.try_acquire(weight).err());
    let (not_yet, too_large) =
        (Some(TryAcquireError::NotYet(())), Some(TryAcquireError::TooLarge { asked: 4, most: 3 }));
    let _held = pool.try_acquire(2).unwrap();
    assert_eq!(refusals(), [None, not_yet, too_large]);
    let low = Probe::new(pool.acquire(2).priority(Priority::Low)).queued();
    assert_eq!(refusals(), [None, not_yet, too_large]);
    let normal = Probe::new(pool.acquire(3)).queued();
    assert_eq!(refusals(), [not_yet, not_yet, too_large]);
    drop((normal, low));
    assert_eq!(refusals(), [None, not_yet, too_large]);
    pool.set_limit(4);
    assert_eq!(refusals(), [None, not_yet, not_yet]);
    let _waiter = Probe::new(pool.acquire(3)).queued();
    pool.close();
    assert_eq!(refusals(), [Some(TryAcquireError::Closed); 3]);
}

#[test]
fn the_largest_limits_count_every_slot() {
    for limit in [usize::MAX - 2, usize::MAX - 1, usize::MAX] {
        let pool = Pool::new(limit);
        for weight in [1, 2, limit, 1] {
            assert_eq!(pool.try_acquire(weight).map(|_permit| pool.running()), Ok(weight));
        }
        assert_eq!(pool.running(), 0);
    }
}
