use paceline_redis::ConfigError;

use super::*;

#[tokio::test]
#[ignore = "needs redis-server"]
async fn instances_share_a_quota_and_keys_do_not() {
    let node = Node::start();
    let (one, other) = (instance(&node, HOURLY, 3), instance(&node, HOURLY, 3));
    let keys: [&[u8]; 7] = [b"", b"a", b"1:a", b"{a}", b"\xff\0\r\n", b"'); return 1 --", "é".as_bytes()];
    for key in keys {
        one.for_key(key).acquire(1).await.unwrap();
        assert_eq!(drain(&other.for_key(key)).await, 2);
    }
    assert_eq!(drain(&one).await, 3);
    assert_eq!(drain(&SharedLimiter::bucket(HOURLY, 3, &open(&node.url()), "test:1:a")).await, 3);
    assert_eq!(node.calls("eval"), 1, "one script serves every key");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn idle_keys_leave_nothing_behind() {
    let node = Node::start();
    let (server, rate) = (open(&node.url()), Rate::per_second(10));
    for limiter in [SharedLimiter::bucket(rate, 1, &server, "bucket"), SharedLimiter::window(rate, &server, "window")] {
        let use_once = async |n: u32| limiter.for_key(n.to_be_bytes()).acquire(1).await.unwrap();
        futures_util::future::join_all((0..500).map(use_once)).await;
        until("no key is active", async || format!("{limiter:?}").contains("active_keys: 0")).await;
    }
    until("every key has expired", async || node.query::<Vec<Vec<u8>>>("KEYS *").is_empty()).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_key_that_holds_something_else_is_left_alone() {
    let node = Node::start();
    let (bucket, key) = (instance(&node, HOURLY, 3), "paceline:4:test");
    let refusal = async |limiter: &SharedLimiter| {
        let before: Vec<u8> = node.query(&format!("DUMP {key}"));
        let outcome = limiter.acquire(1).await;
        assert_eq!(fault(outcome.clone()), ServerErrorKind::Conflict);
        assert_eq!(node.query::<Vec<u8>>(&format!("DUMP {key}")), before);
        outcome.unwrap_err().to_string()
    };
    bucket.acquire(1).await.unwrap();
    assert_eq!(node.query::<String>(&format!("HGET {key} format")), "1");
    assert_eq!(
        refusal(&SharedLimiter::window(HOURLY, &open(&node.url()), "test")).await,
        "the quota server holds something else under this key (a bucket, not a window): give the limiter another name"
    );
    node.order(&format!("HSET {key} format 2"));
    assert!(refusal(&bucket).await.contains("format 2, where this version reads 1"));
    node.order(&format!("HDEL {key} format"));
    assert!(refusal(&bucket).await.contains("not a quota"));
    node.order(&format!("DEL {key}"));
    node.order(&format!("HSET {key} format 1 title Report"));
    assert!(refusal(&bucket).await.contains("not a quota"));
    node.order(&format!("SET {key} text"));
    assert!(refusal(&bucket).await.contains("WRONGTYPE"));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_huge_key_is_refused_without_a_call() {
    let node = Node::start();
    let bucket = instance(&node, HOURLY, 1);
    assert_eq!(bucket.for_key([0; 4076]).acquire(1).await, Err(AcquireError::KeyTooLong(4097)));
    assert_eq!(node.calls("evalsha"), 0);
    assert_eq!(bucket.for_key([0; 4075]).acquire(1).await, Ok(()));
}

#[test]
#[should_panic = "the burst is 0"]
fn a_zero_burst_is_refused_when_built() {
    SharedLimiter::bucket(HOURLY, 0, &open("redis://127.0.0.1"), "test");
}

#[test]
fn a_bad_url_is_explained_but_not_shown() {
    let urls =
        ["hunter2", "http://:hunter2@x", "redis://me:hunter2@", "redis://:hunter2@x/y", "redis://x?protocol=hunter2"];
    let mut errors: Vec<_> = urls.iter().map(|url| Server::open(url, TokioClock::new()).unwrap_err()).collect();
    errors.push(Server::cluster(["redis://:hunter2@x", "redis://:other@y"], TokioClock::new()).unwrap_err());
    errors.push(Server::cluster([""; 0], TokioClock::new()).unwrap_err());
    for error in errors {
        println!("{error}");
        assert!(matches!(error, ConfigError::Url(_)) && !format!("{error} {error:?}").contains("hunter2"));
    }
}
