use std::cell::{Cell, RefCell};
use std::time::Instant;

use futures_util::future::{join, join_all};
use futures_util::{FutureExt, StreamExt, stream};
use paceline::{Retry, prelude::*};
use paceline_smol::SmolClock;

use super::*;

async fn paces_a_pipeline(server: Server) {
    let (rate, start) = (Rate::per_second(100), Instant::now());
    let bucket = SharedLimiter::bucket(rate, 5, &server, "bucket");
    let doubled = stream::iter(0..25).rate_limit(&bucket).parallel_map_ordered(4, async |n| 2 * n.unwrap());
    assert_eq!(doubled.collect::<Vec<_>>().await, (0..25).map(|n| 2 * n).collect::<Vec<_>>());
    assert!(start.elapsed() >= Duration::from_millis(200));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn it_paces_a_pipeline_on_tokio() {
    let node = Node::start();
    paces_a_pipeline(open(&node.url())).await;
}

#[test]
#[ignore = "needs redis-server"]
fn it_paces_a_pipeline_on_smol() {
    let node = Node::start();
    smol::block_on(paces_a_pipeline(Server::open(&node.url(), SmolClock::new()).unwrap().timeout(PATIENT)));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server"]
async fn each_attempt_of_a_spawned_retry_takes_a_token() {
    let node = Node::start();
    let bucket = instance(&node, HOURLY, 5);
    let attempts = async move {
        let retry = Retry::new(TokioClock::new()).fixed(Duration::from_millis(1)).retries(2);
        let failure = retry.run(async || Err::<(), _>("busy")).rate_limit(&bucket).await.unwrap_err();
        (failure.attempts, drain(&bucket).await)
    };
    assert_eq!(tokio::spawn(attempts).await.unwrap(), (3, 2));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server"]
async fn racing_tasks_take_exactly_the_burst() {
    let node = Node::start();
    let bucket = instance(&node, HOURLY, 5000);
    let race = |_| {
        let bucket = bucket.clone();
        tokio::spawn(async move { drain(&bucket).await })
    };
    assert_eq!(join_all((0..64).map(race)).await.into_iter().map(Result::unwrap).sum::<u64>(), 5000);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn not_yet_too_large_and_closed_are_distinct() {
    let node = Node::start();
    let bucket = instance(&node, HOURLY, 5);
    assert_eq!(bucket.acquire(5000).await, Err(AcquireError::TooLarge { asked: 5000, most: 5 }));
    assert_eq!(drain(&bucket).await, 5);
    assert_eq!(bucket.acquire(0).await, Ok(()));
    let Err(TryAcquireError::NotYet(wait)) = bucket.try_acquire(2).await else { panic!("it is drained") };
    assert!((7000..=7200).contains(&wait.as_secs()), "{wait:?}");
    assert_eq!(join(bucket.acquire(1), async { bucket.for_key("any").close() }).await.0, Err(AcquireError::Closed));
    assert_eq!(bucket.try_acquire(1).await, Err(AcquireError::Closed.into()));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_thousand_waiters_share_calls_and_keep_their_order() {
    let node = Node::start();
    // Tokens this rare keep for a second, so none goes stale on a loaded machine.
    let (bucket, order) = (instance(&node, HOURLY, 1500), RefCell::new(Vec::new()));
    let waiter = async |n: u64| bucket.acquire(1 + n % 2).await.map(|()| order.borrow_mut().push(n)).unwrap();
    join_all((0..1000).map(waiter)).await;
    assert_eq!(*order.borrow(), (0..1000).collect::<Vec<_>>());
    assert!(node.calls("evalsha") < 20);
    assert_eq!(drain(&bucket).await, 0);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn waiting_makes_no_calls_and_holds_off_tries() {
    let node = Node::start();
    let (bucket, other) = (instance(&node, HOURLY, 3), instance(&node, HOURLY, 3));
    bucket.acquire(1).await.unwrap();
    let mut waiters: Vec<_> = (0..1000).map(|_| bucket.acquire(3)).collect();
    assert!(waiters.iter_mut().all(|waiter| waiter.now_or_never().is_none()));
    assert_eq!((drain(&bucket).await, drain(&other).await), (0, 0));
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert!(node.calls("evalsha") < 10);

    drop(waiters);
    until("the place is given up", async || other.try_acquire(2).await.is_ok()).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_cancelled_heavy_waiter_lets_the_next_through() {
    let node = Node::start();
    let bucket = instance(&node, HOURLY, 3);
    bucket.acquire(1).await.unwrap();
    let start = Instant::now();
    let impatient = tokio::time::timeout(Duration::from_millis(100), bucket.acquire(3));
    let (heavy, light) = join(impatient, bucket.acquire(2).map(|outcome| outcome.map(|()| start.elapsed()))).await;
    assert!(heavy.is_err() && light.unwrap() >= Duration::from_millis(100));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn tokens_fetched_for_a_cancelled_waiter_go_back() {
    let node = Node::start();
    let bucket = instance(&node, HOURLY, 3);
    let mut waiter = bucket.acquire(3);
    assert!((&mut waiter).now_or_never().is_none());
    until("the tokens are fetched", async || node.query::<u64>("DBSIZE") == 1).await;
    drop(waiter);
    assert_eq!(tokio::time::timeout(PATIENT, bucket.acquire(3)).await, Ok(Ok(())));
    assert_eq!(drain(&bucket).await, 0);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn stalled_waiters_strand_nobody_and_come_out_in_no_bunch() {
    let node = Node::start();
    let bucket = instance(&node, Rate::per_second(10), 1);
    let mut stalled: Vec<_> = (0..5).map(|_| bucket.acquire(1)).collect();
    assert!(stalled.iter_mut().all(|waiter| waiter.now_or_never().is_none()));
    bucket.acquire(1).await.unwrap();
    tokio::time::sleep(Duration::from_secs(1)).await;

    let resumed = Instant::now();
    assert_eq!(join_all(stalled).await, vec![Ok(()); 5]);
    assert!(resumed.elapsed() >= Duration::from_millis(400));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_waiter_that_is_always_polled_late_gets_through() {
    let node = Node::start();
    let bucket = instance(&node, Rate::per_second(100), 1);
    let mut waiter = bucket.acquire(1);
    let polled_late = async || {
        tokio::time::sleep(Duration::from_millis(100)).await;
        (&mut waiter).now_or_never() == Some(Ok(()))
    };
    until("it has its token", polled_late).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn no_period_holds_more_than_the_window_allows() {
    let (node, period) = (Node::start(), Duration::from_millis(200));
    let windows = [(); 3].map(|()| SharedLimiter::window(Rate::new(6, period), &open(&node.url()), "test"));
    // A grant happens between the two readings around the poll that returns it.
    let timed = async |window: &SharedLimiter| {
        let mut acquire = window.acquire(1);
        std::future::poll_fn(|cx| {
            let before = Instant::now();
            acquire.poll_unpin(cx).map(|outcome| outcome.map(|()| (before, Instant::now())).unwrap())
        })
        .await
    };
    let mut grants = join_all(windows.iter().cycle().take(30).map(timed)).await;
    grants.sort();
    assert!(grants.windows(7).all(|run| run[6].1 - run[0].0 >= period));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_crowded_instance_does_not_starve_a_quiet_one() {
    let node = Node::start();
    let [crowded, quiet] = [(); 2].map(|()| instance(&node, Rate::per_second(50), 1));
    let served = Cell::new(0);
    let crowd = join_all((0..2000).map(|_| crowded.acquire(1).map(|_| served.set(served.get() + 1))));
    let ten_in_a_row = async {
        for _ in 0..10 {
            quiet.acquire(1).await.unwrap();
        }
    };
    tokio::select! { _ = crowd => {}, () = ten_in_a_row => {} }
    assert!((1..200).contains(&served.get()), "{served:?}");
}
