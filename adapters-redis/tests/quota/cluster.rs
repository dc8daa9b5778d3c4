use paceline_smol::SmolClock;

use super::*;

fn join_cluster(nodes: &[Node], timeout: Duration) -> Server {
    Server::cluster(nodes.iter().map(Node::url), TokioClock::new()).unwrap().timeout(timeout)
}

/// A key of the limiter called `test` that lives on the node at `index`, and its slot.
fn key_on(nodes: &[Node; 3], index: usize) -> (String, usize) {
    let with_slot = |n| (format!("{n}"), nodes[0].query(&format!("CLUSTER KEYSLOT paceline:4:test:2:{n}")));
    (10..100).map(with_slot).find(|&(_, slot): &(_, usize)| (slot + 1) * 3 / 16_385 == index).unwrap()
}

async fn spreads_keys(server: Server) {
    let rate = Rate::new(3, Duration::from_secs(3600));
    for limiter in [SharedLimiter::bucket(rate, 3, &server, "bucket"), SharedLimiter::window(rate, &server, "window")] {
        for key in (0..30).map(|n| format!("{n}")).chain(["{", "{}", "{a}{b}"].map(String::from)) {
            assert_eq!(drain(&limiter.for_key(key)).await, 3);
        }
    }
}

#[test]
#[ignore = "needs redis-server"]
fn keys_spread_over_three_nodes_on_either_runtime() {
    let nodes = Node::cluster();
    let all_used_then_cleared = || {
        for node in &nodes {
            assert!(node.query::<u64>("DBSIZE") > 0);
            node.order("FLUSHALL");
            node.order("SCRIPT FLUSH");
        }
    };
    tokio::runtime::Runtime::new().unwrap().block_on(spreads_keys(join_cluster(&nodes[..1], PATIENT)));
    all_used_then_cleared();
    smol::block_on(spreads_keys(Server::cluster([nodes[2].url()], SmolClock::new()).unwrap().timeout(PATIENT)));
    all_used_then_cleared();
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_quota_moves_with_its_slot() {
    let nodes = Node::cluster();
    let ((key, slot), [from, to, _]) = (key_on(&nodes, 0), &nodes);
    let bucket = SharedLimiter::bucket(HOURLY, 5, &join_cluster(&nodes, PATIENT), "test").for_key(&key);
    bucket.acquire(1).await.unwrap();

    let [from_id, to_id] = [from, to].map(|node| node.query::<String>("CLUSTER MYID"));
    to.order(&format!("CLUSTER SETSLOT {slot} IMPORTING {from_id}"));
    from.order(&format!("CLUSTER SETSLOT {slot} MIGRATING {to_id}"));
    from.order(&format!("MIGRATE 127.0.0.1 {} paceline:4:test:2:{key} 0 30000", to.port));
    bucket.acquire(1).await.expect("ASK is followed");
    for node in [to, from] {
        node.order(&format!("CLUSTER SETSLOT {slot} NODE {to_id}"));
    }
    assert_eq!(drain(&bucket).await, 3, "MOVED is followed");

    let error = instance(from, HOURLY, 5).for_key(&key).acquire(1).await.unwrap_err();
    assert!(error.to_string().contains("`Server::cluster`"), "{error}");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_failed_node_takes_only_its_own_keys() {
    let mut nodes = Node::cluster();
    let bucket = SharedLimiter::bucket(HOURLY, 1000, &join_cluster(&nodes, Duration::from_secs(1)), "test");
    let [healthy, failed] = [0, 1].map(|index| bucket.for_key(key_on(&nodes, index).0));
    let works = async |limiter: &SharedLimiter| until("it works", async || limiter.acquire(1).await.is_ok()).await;
    works(&failed).await;

    nodes[1].signal("STOP");
    fault(failed.acquire(1).await);
    works(&healthy).await;

    nodes[1].kill();
    assert_ne!(fault(failed.acquire(1).await), ServerErrorKind::Rejected);
    nodes[0].order("SCRIPT FLUSH");
    works(&healthy).await;

    nodes[1].restart();
    works(&failed).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_replica_that_takes_over_carries_on_with_what_was_left() {
    let mut nodes = Node::cluster();
    let (replica, (key, _)) = (nodes[1].replica(), key_on(&nodes, 1));
    let bucket = SharedLimiter::bucket(HOURLY, 5, &join_cluster(&nodes, PATIENT), "test").for_key(key);
    bucket.acquire(2).await.unwrap();
    until("the replica has the grant", async || replica.calls("pexpireat") > 0).await;

    nodes[1].kill();
    assert_eq!(fault(bucket.acquire(1).await), ServerErrorKind::Unreachable);
    replica.order("CLUSTER FAILOVER TAKEOVER");
    until("the replica grants", async || bucket.acquire(1).await.is_ok()).await;
    assert_eq!(drain(&bucket).await, 2);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_cluster_that_is_down_is_unreachable() {
    let node = Node::cluster_of_one();
    node.order("CLUSTER FLUSHSLOTS");
    assert_eq!(fault(instance(&node, HOURLY, 1).acquire(1).await), ServerErrorKind::Unreachable);
}
