use std::cell::RefCell;

use futures_util::future::{join, join_all, join3};
use paceline::{AcquireError, Clock, Pool, Priority, TimedOut, TryAcquireError};
use paceline_tests::{Rig, conformance, ms};

conformance! {
    every_clock: [
        jobs_start_in_order_and_a_failure_frees_its_slot,
        a_cancelled_heavy_waiter_lets_the_next_one_in,
        a_holder_that_asks_again_goes_to_the_back,
        a_lower_limit_takes_effect_as_holders_finish,
        a_higher_class_goes_first,
        a_paused_pool_starts_nothing_until_resumed,
        closing_refuses_waiters_and_lets_holders_finish,
    ],
}

async fn jobs_start_in_order_and_a_failure_frees_its_slot(rig: Rig<impl Clock>) {
    let (rig, pool, starts) = (&rig, Pool::new(3), &RefCell::new(Vec::new()));
    let job = |id| async move {
        starts.borrow_mut().push(id);
        rig.sleep(100).await;
        if id == 1 { Err(id) } else { Ok(id) }
    };
    let results = join_all((0..10).map(|id| pool.run(job(id)))).await;
    rig.assert_now(400);
    assert_eq!(*starts.borrow(), Vec::from_iter(0..10));
    assert_eq!(results, Vec::from_iter((0..10).map(|id| Ok(if id == 1 { Err(id) } else { Ok(id) }))));
}

async fn a_cancelled_heavy_waiter_lets_the_next_one_in(rig: Rig<impl Clock>) {
    let pool = Pool::new(3);
    let _held = pool.try_acquire(2).unwrap();
    let heavy = async { rig.clock.timeout(ms(10), pool.acquire(3)).await.map(drop) };
    let light = async {
        let _permit = pool.acquire(1).await.unwrap();
        rig.assert_now(10);
    };
    assert_eq!(join(heavy, light).await.0, Err(TimedOut));
}

async fn a_holder_that_asks_again_goes_to_the_back(rig: Rig<impl Clock>) {
    let (pool, order) = (Pool::new(1), RefCell::new(Vec::new()));
    let first = pool.try_acquire(1).unwrap();
    let b = async {
        rig.sleep(1).await;
        let _permit = pool.acquire(1).await.unwrap();
        rig.assert_now(10);
        order.borrow_mut().push('b');
    };
    let a = async {
        rig.sleep(10).await;
        // On a real clock that stalls, B may not have come yet.
        while pool.waiting() == 0 {
            rig.sleep(1).await;
        }
        drop(first);
        assert_eq!(pool.try_acquire(1).unwrap_err(), TryAcquireError::NotYet(()));
        let _permit = pool.acquire(1).await.unwrap();
        order.borrow_mut().push('a');
    };
    join(b, a).await;
    assert_eq!(*order.borrow(), ['b', 'a']);
}

async fn a_lower_limit_takes_effect_as_holders_finish(rig: Rig<impl Clock>) {
    let (rig, pool) = (&rig, Pool::new(4));
    let holders: Vec<_> = (0..4).map(|_| pool.try_acquire(1).unwrap()).collect();
    let script = async {
        rig.sleep(5).await;
        pool.set_limit(2);
        for (wait, permit) in [5, 10, 10, 10].into_iter().zip(holders) {
            rig.sleep(wait).await;
            drop(permit);
        }
    };
    let job = || async {
        let start = rig.elapsed();
        rig.sleep(100).await;
        start
    };
    let starts = join_all((0..3).map(|_| async { pool.run(job()).await.unwrap() }));
    rig.assert_times(&join(starts, script).await.0, &[30, 40, 130]);
}

async fn a_higher_class_goes_first(rig: Rig<impl Clock>) {
    use Priority::{High, Low, Normal};
    let (rig, pool, order) = (&rig, Pool::new(1), &RefCell::new(Vec::new()));
    let job = |id| async move {
        order.borrow_mut().push(id);
        rig.sleep(10).await;
    };
    let classes = [Low, Low, Normal, High, Low, Normal, High].into_iter().enumerate();
    pool.pause();
    join(join_all(classes.map(|(id, class)| pool.run(job(id)).priority(class))), async { pool.resume() }).await;
    assert_eq!(*order.borrow(), [3, 6, 2, 5, 0, 1, 4]);
    rig.assert_now(70);
}

async fn a_paused_pool_starts_nothing_until_resumed(rig: Rig<impl Clock>) {
    let pool = Pool::new(2);
    pool.pause();
    let resume = async {
        rig.sleep(20).await;
        assert_eq!((pool.running(), pool.waiting(), pool.is_paused()), (0, 1, true));
        pool.resume();
    };
    assert_eq!(join(pool.run(async { rig.assert_now(20) }), resume).await.0, Ok(()));
}

async fn closing_refuses_waiters_and_lets_holders_finish(rig: Rig<impl Clock>) {
    let pool = Pool::new(1);
    let shut_down = async {
        pool.close();
        pool.idle().await;
        rig.assert_now(30);
    };
    let holder = pool.run(rig.sleep(30));
    let (holder, waiter, ()) = join3(holder, pool.run(async { unreachable!() }), shut_down).await;
    assert_eq!((holder, waiter), (Ok(()), Err::<(), _>(AcquireError::Closed)));
}
