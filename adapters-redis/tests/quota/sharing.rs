//! Keys that are due together share calls.

use futures_util::future::join_all;
use paceline_smol::SmolClock;

use super::*;

/// Acquires for keys 0 to 99 at once: 1, 2 or 3 tokens, by the key's number.
async fn acquire_for_each_key(limiter: &SharedLimiter) -> Vec<Result<(), AcquireError>> {
    join_all((0..100).map(async |n| limiter.for_key(n.to_string()).acquire(1 + n % 3).await)).await
}

/// Checks that each of `keys` has paid for its part in [`acquire_for_each_key`] once, out of 5 tokens.
async fn assert_each_paid_once(limiter: &SharedLimiter, keys: impl Iterator<Item = u64>) {
    join_all(keys.map(async |n| assert_eq!(drain(&limiter.for_key(n.to_string())).await, 4 - n % 3, "key {n}"))).await;
}

/// A bucket and a window of 5 tokens, which are connected and whose scripts are loaded.
async fn warm_limiters(server: &Server) -> [SharedLimiter; 2] {
    let rate = Rate::new(5, Duration::from_secs(3600));
    let limiters = [SharedLimiter::bucket(rate, 5, server, "bucket"), SharedLimiter::window(rate, server, "window")];
    for limiter in &limiters {
        limiter.acquire(1).await.unwrap();
    }
    limiters
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_hundred_keys_take_four_calls() {
    let node = Node::start();
    for limiter in warm_limiters(&open(&node.url())).await {
        let before = node.calls("evalsha");
        assert_eq!(acquire_for_each_key(&limiter).await, vec![Ok(()); 100]);
        assert_eq!(node.calls("evalsha") - before, 4);
        assert_each_paid_once(&limiter, 0..100).await;
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_key_that_fails_costs_the_others_nothing() {
    let node = Node::start();
    node.order("SET paceline:6:bucket:1:0 text");
    node.order("HSET paceline:6:bucket:1:1 format 2");
    node.order("HSET paceline:6:bucket:1:2 format 1 kind bucket at x served x line x meter x");
    let [bucket, _] = warm_limiters(&open(&node.url())).await;
    let mut outcomes = acquire_for_each_key(&bucket).await;
    let faults: Vec<_> = outcomes.drain(..3).map(fault).collect();
    assert_eq!(faults, [ServerErrorKind::Conflict, ServerErrorKind::Conflict, ServerErrorKind::Rejected]);
    assert_eq!(outcomes, vec![Ok(()); 97]);
    assert_each_paid_once(&bucket, 3..100).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_call_that_fails_grants_nothing_for_any_key() {
    let node = Node::start();
    for limiter in warm_limiters(&open(&node.url())).await {
        limiter.acquire(1).await.expect("it is connected");
        node.order("CONFIG SET maxmemory 1");
        let faults: Vec<_> = acquire_for_each_key(&limiter).await.into_iter().map(fault).collect();
        assert_eq!(faults, [ServerErrorKind::Rejected; 100]);
        node.order("CONFIG SET maxmemory 0");
        assert_eq!(acquire_for_each_key(&limiter).await, vec![Ok(()); 100]);
        assert_each_paid_once(&limiter, 0..100).await;
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn keys_call_alone_unless_the_server_says_that_it_has_no_slots() {
    let whole_cluster = Node::cluster_of_one();
    let restricted = Node::start();
    restricted.order("ACL SETUSER default -cluster");
    let cluster = Server::cluster([whole_cluster.url()], TokioClock::new()).unwrap().timeout(PATIENT);
    for (node, server) in [
        (&whole_cluster, open(&whole_cluster.url())),
        (&whole_cluster, cluster),
        (&restricted, open(&restricted.url())),
    ] {
        node.order("FLUSHALL");
        let [bucket, _] = warm_limiters(&server).await;
        let before = node.calls("evalsha");
        assert_eq!(acquire_for_each_key(&bucket).await, vec![Ok(()); 100]);
        assert_eq!(node.calls("evalsha") - before, 100);
    }
}

async fn racing_keys_get_exactly_their_burst(server: Server) {
    let bucket = SharedLimiter::bucket(HOURLY, 50, &server, "test");
    let race = |n: u8| {
        let bucket = bucket.for_key([n]);
        async move { join_all([drain(&bucket), drain(&bucket)]).await.iter().sum::<u64>() }
    };
    assert_eq!(join_all((0..100).map(race)).await, [50; 100]);
}

#[test]
#[ignore = "needs redis-server"]
fn racing_keys_get_exactly_their_burst_on_either_runtime() {
    let node = Node::start();
    tokio::runtime::Runtime::new().unwrap().block_on(racing_keys_get_exactly_their_burst(open(&node.url())));
    node.order("FLUSHALL");
    let server = Server::open(&node.url(), SmolClock::new()).unwrap().timeout(PATIENT);
    smol::block_on(racing_keys_get_exactly_their_burst(server));
}
