use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use paceline::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::*;

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_server_that_is_down_grants_nothing_until_it_is_back() {
    let mut node = Node::start();
    node.kill();
    let bucket = instance(&node, HOURLY, 3);
    for outcome in join_all((0..100).map(|_| bucket.acquire(1))).await {
        assert_eq!(fault(outcome), ServerErrorKind::Unreachable);
    }
    let refused = stream::iter(0..3).rate_limit(&bucket).map(|outcome| outcome.unwrap_err().item);
    assert_eq!(refused.collect::<Vec<_>>().await, [0, 1, 2]);
    node.restart();
    assert_eq!(drain(&bucket).await, 3);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_restart_costs_one_burst_without_persistence_and_no_error() {
    for (options, after_restart) in [("", 3), ("--appendonly yes --appendfsync always", 0)] {
        let mut node = Node::with(options);
        let bucket = instance(&node, HOURLY, 3);
        assert_eq!(drain(&bucket).await, 3);
        node.restart();
        assert_eq!(drain(&bucket).await, after_restart);
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_forgotten_script_is_sent_again() {
    let node = Node::start();
    let bucket = instance(&node, HOURLY, 3);
    bucket.acquire(1).await.unwrap();
    node.order("SCRIPT FLUSH");
    assert_eq!((drain(&bucket).await, node.calls("eval")), (2, 2));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_hung_server_times_out_every_waiter_together() {
    let node = Node::start();
    // Longer than the client's own limits, which must not apply.
    let timeout = Duration::from_millis(1200);
    let bucket = SharedLimiter::bucket(HOURLY, 5000, &open(&node.url()).timeout(timeout), "test");
    until("it is connected", async || bucket.acquire(1).await.is_ok()).await;
    node.signal("STOP");
    // The first round hangs in the call, and the second in connecting.
    for _ in 0..2 {
        let start = Instant::now();
        let outcomes = tokio::time::timeout(PATIENT, join_all((0..100).map(|_| bucket.acquire(1)))).await.unwrap();
        assert!(outcomes.into_iter().all(|outcome| fault(outcome) == ServerErrorKind::TimedOut));
        assert!(start.elapsed() >= timeout);
    }
    node.signal("CONT");
    until("it has recovered", async || bucket.acquire(1).await.is_ok()).await;
}

/// What a relay does to the server's next reply.
#[derive(Clone, Copy)]
enum Mishap {
    Close,
    Swallow,
    DelayAll,
}

/// A relay to `node`, and the switch that causes its mishap.
async fn relay(node: &Node, mishap: Mishap) -> (String, Arc<AtomicBool>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, port) = (format!("redis://{}", listener.local_addr().unwrap()), node.port);
    let armed = Arc::new(AtomicBool::new(false));
    let carry = move |mut client: TcpStream, armed: Arc<AtomicBool>| async move {
        let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        let ((mut from_client, mut to_client), (mut from_server, mut to_server)) = (client.split(), server.split());
        let replies = async {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = from_server.read(&mut bytes).await {
                match (mishap, armed.swap(false, SeqCst)) {
                    (Mishap::DelayAll, _) => tokio::time::sleep(Duration::from_millis(80)).await,
                    (Mishap::Close, true) => return,
                    (Mishap::Swallow, true) => std::future::pending().await,
                    _ => {}
                }
                let _ = to_client.write_all(&bytes[..count]).await;
            }
        };
        tokio::select! { _ = tokio::io::copy(&mut from_client, &mut to_server) => {}, () = replies => {} }
    };
    let switch = armed.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(carry(client, armed.clone()));
        }
    });
    (url, switch)
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_lost_reply_wastes_its_tokens_and_makes_none() {
    let node = Node::start();
    let (url, switch) = relay(&node, Mishap::Close).await;
    let bucket = SharedLimiter::bucket(HOURLY, 10, &open(&url), "test");
    bucket.acquire(1).await.unwrap();
    switch.store(true, SeqCst);
    bucket.acquire(3).await.unwrap();
    assert_eq!(drain(&bucket).await, 3);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_connection_that_falls_silent_is_replaced() {
    let node = Node::start();
    let (url, switch) = relay(&node, Mishap::Swallow).await;
    let server = open(&url);
    let patient = SharedLimiter::bucket(HOURLY, 10, &server, "test");
    let hasty = SharedLimiter::bucket(HOURLY, 10, &server.timeout(Duration::from_millis(100)), "test");
    patient.acquire(1).await.unwrap();
    switch.store(true, SeqCst);
    assert_eq!(fault(hasty.acquire(3).await), ServerErrorKind::TimedOut);
    until("the reply is swallowed", async || !switch.load(SeqCst)).await;
    assert_eq!(drain(&patient).await, 6);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_distant_server_still_grants_every_token() {
    let node = Node::start();
    let server = open(&relay(&node, Mishap::DelayAll).await.0);
    // A round trip is four times as long as this window's tokens keep at first.
    let window = SharedLimiter::window(Rate::new(100_000, Duration::from_secs(3600)), &server, "test");
    assert_eq!(tokio::time::timeout(PATIENT, window.acquire(100_000)).await, Ok(Ok(())));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_server_that_takes_no_writes_grants_nothing() {
    let (node, primary) = (Node::start(), Node::start());
    let bucket = instance(&node, HOURLY, 3);
    let demote = format!("REPLICAOF 127.0.0.1 {}", primary.port);
    for (cause, cure) in [("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"), (&demote, "REPLICAOF NO ONE")] {
        node.order(cause);
        assert_eq!(fault(bucket.acquire(1).await), ServerErrorKind::Rejected);
        node.order(cure);
    }
    assert_eq!(drain(&bucket).await, 3);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn no_error_shows_the_password() {
    // The second server knows no way to log in, and quotes the attempt with a long password cut short.
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("config");
    std::fs::write(&config, "rename-command AUTH \"\"\nrename-command HELLO \"\"\n").unwrap();
    for node in [Node::with("--requirepass right"), Node::with(&format!("--include {}", config.display()))] {
        for query in ["", "?protocol=resp3"] {
            let url = format!("redis://default:{}@127.0.0.1:{}{query}", "hunter2".repeat(40), node.port);
            for server in [open(&url), Server::cluster([&url], TokioClock::new()).unwrap()] {
                let bucket = SharedLimiter::bucket(HOURLY, 3, &server, "test");
                let error = bucket.acquire(1).await.unwrap_err();
                println!("{error}");
                assert!(!format!("{error} {error:?} {bucket:?}").contains("hunter2"));
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_password_in_the_url_is_used() {
    let node = Node::with("--requirepass p@ss");
    assert_eq!(fault(instance(&node, HOURLY, 3).acquire(1).await), ServerErrorKind::Rejected);
    let server = open(&format!("redis://:p%40ss@127.0.0.1:{}", node.port));
    assert_eq!(drain(&SharedLimiter::bucket(HOURLY, 3, &server, "test")).await, 3);
}

#[test]
#[ignore = "needs redis-server"]
fn a_limiter_outlives_its_runtime() {
    let node = Node::start();
    let bucket = instance(&node, HOURLY, 3);
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut orphan = bucket.acquire(3);
    runtime().block_on(async {
        bucket.acquire(1).await.unwrap();
        assert!((&mut orphan).now_or_never().is_none());
    });
    assert_eq!(fault(orphan.now_or_never().unwrap()), ServerErrorKind::Unreachable);
    assert_eq!(runtime().block_on(drain(&bucket)), 2);
}

#[test]
#[ignore = "needs redis-server"]
fn a_panic_in_a_call_is_named_and_spoils_no_later_one() {
    let node = Node::start();
    let runtime = tokio::runtime::Builder::new_current_thread;
    for (unfit, cause) in
        [(runtime().enable_time().build(), "enable_io"), (runtime().enable_io().build(), "enable_time")]
    {
        let bucket = instance(&node, HOURLY, 1).for_key(cause);
        let error = unfit.unwrap().block_on(bucket.acquire(1)).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(runtime().enable_all().build().unwrap().block_on(drain(&bucket)), 1);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_panics_message_shows_no_password() {
    let node = Node::start();
    let server = open(&format!("redis://:enable_io@127.0.0.1:{}", node.port));
    let no_io = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let error = no_io.block_on(SharedLimiter::bucket(HOURLY, 1, &server, "test").acquire(1)).unwrap_err().to_string();
    assert!(error.contains("***") && !error.contains("enable_io"), "{error}");
}
