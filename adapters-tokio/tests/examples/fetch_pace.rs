//! The pace of `fetch`, as a server sees it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{Router, get};
use httpdate::fmt_http_date;
use tokio::time::sleep;

use crate::assert_can_take_at_most;
use crate::fetch::fetch;
use crate::server::{self, Gauge, Turnstile};

/// A server that notes when each request arrives, and replies by how many came before it.
struct Witness {
    url: String,
    arrivals: Arc<Mutex<Vec<Instant>>>,
}

impl Witness {
    async fn start<Reply>(reply: impl Fn(usize) -> Reply + Clone + Send + Sync + 'static) -> Self
    where
        Reply: Future<Output: IntoResponse> + Send + 'static,
    {
        let note = move |State(arrivals): State<Arc<Mutex<Vec<Instant>>>>| {
            let mut arrivals = arrivals.lock().unwrap();
            arrivals.push(Instant::now());
            reply(arrivals.len() - 1)
        };
        let arrivals = Arc::default();
        let url = server::start(Router::new().route("/", get(note)).with_state(Arc::clone(&arrivals))).await.unwrap();
        Self { url, arrivals }
    }

    fn urls(&self, count: usize) -> String {
        format!("{}/\n", self.url).repeat(count)
    }

    /// Each arrival's seconds after the first.
    fn times(&self) -> Vec<f64> {
        let arrivals = self.arrivals.lock().unwrap();
        arrivals.iter().map(|&arrival| (arrival - arrivals[0]).as_secs_f64()).collect()
    }
}

/// A server that allows 20 requests in any second. Each is delayed on its way in, and takes under 50 ms in all.
async fn strict_server() -> Witness {
    let turnstile = Arc::new(Turnstile::new(20));
    Witness::start(move |number| {
        let turnstile = turnstile.clone();
        async move {
            sleep(Duration::from_millis(number as u64 * 7 % 23)).await;
            let status = if turnstile.admits() { StatusCode::OK } else { StatusCode::TOO_MANY_REQUESTS };
            sleep(Duration::from_millis(22)).await;
            status
        }
    })
    .await
}

#[tokio::test]
async fn a_quota_draws_no_429_and_is_nine_tenths_used() {
    assert_can_take_at_most(100.0 / 18.0, async || {
        let server = strict_server().await;
        let ended = fetch(server.urls(101), "--quota 20/s").await;
        assert_eq!((ended.code, ended.stdout.matches("\t200 OK").count()), (Some(0), 101), "{ended:?}");
        server.times()[100]
    })
    .await;
}

#[tokio::test]
async fn the_same_server_refuses_a_bucket_with_a_burst() {
    let ended = fetch(strict_server().await.urls(60), "--rate 20/s --burst 60 --concurrency 60").await;
    assert!(ended.code == Some(1) && ended.stdout.contains("\t429"), "{ended:?}");
}

#[tokio::test]
async fn a_rate_lets_its_burst_through_and_spaces_the_rest() {
    assert_can_take_at_most(1.3, async || {
        let (server, start) = (Witness::start(async |_| ()).await, Instant::now());
        assert_eq!(fetch(server.urls(30), "--rate 20/s --burst 10").await.code, Some(0));
        for (beyond_burst, &arrival) in (0..).zip(&server.arrivals.lock().unwrap()[9..]) {
            assert!(arrival - start >= Duration::from_millis(50) * beyond_burst);
        }
        server.times()[29]
    })
    .await;
}

#[tokio::test]
async fn no_more_run_at_once_than_asked() {
    static SERVING: Gauge = Gauge::new();
    let server = Witness::start(|_| SERVING.busy_for(Duration::from_millis(300))).await;
    assert_eq!(fetch(server.urls(12), "--concurrency 3").await.code, Some(0));
    assert_eq!(SERVING.peak(), 3);
}

#[tokio::test]
async fn only_what_may_pass_is_retried_and_only_as_often_as_asked() {
    for (statuses, options, code, requests) in [
        ([500, 429, 200], "--retries 5", 0, 3),
        ([500, 503, 200], "--retries 1", 1, 2),
        ([500, 200, 200], "", 1, 1),
        ([404, 200, 200], "--retries 5", 1, 1),
    ] {
        let server = Witness::start(move |number| async move { StatusCode::from_u16(statuses[number]).unwrap() }).await;
        let ended = fetch(server.urls(1), options).await;
        assert_eq!((ended.code, server.times().len()), (Some(code), requests));
        assert!(ended.stdout.contains(&format!("\t{} ", statuses[requests - 1])), "{ended:?}");
    }
}

fn come_back_after(wait: &str) -> Response {
    (StatusCode::TOO_MANY_REQUESTS, [("retry-after", wait)]).into_response()
}

fn in_two_seconds_by_a_clock_that_is(behind: Duration) -> Response {
    let now = SystemTime::now() - behind;
    ([("date", fmt_http_date(now))], come_back_after(&fmt_http_date(now + Duration::from_secs(2)))).into_response()
}

#[tokio::test]
async fn retry_after_holds_back_the_retry_and_every_other_request() {
    let refusals: [fn() -> Response; 3] = [
        || come_back_after("2"),
        || in_two_seconds_by_a_clock_that_is(Duration::ZERO),
        || in_two_seconds_by_a_clock_that_is(Duration::from_secs(3600)),
    ];
    let cases =
        refusals.into_iter().flat_map(|refusal| [(refusal, 0), (refusal, 1)]).map(async |(refusal, retries)| {
            let reply = move |number| async move { if number == 0 { refusal() } else { ().into_response() } };
            let server = Witness::start(reply).await;
            let ended = fetch(server.urls(3), &format!("--concurrency 1 --retries {retries}")).await;
            assert_eq!(ended.stdout.matches("\t200 OK").count(), 2 + retries, "{ended:?}");
            assert!(server.times()[1] >= 2.0, "{:?}", server.times());
        });
    futures_util::future::join_all(cases).await;
}

#[tokio::test]
async fn retry_after_holds_back_requests_that_already_wait_for_their_turn() {
    let server = Witness::start(async |number| if number == 0 { come_back_after("4") } else { ().into_response() });
    let server = server.await;
    assert_eq!(fetch(server.urls(2), "--rate 1/2s").await.stdout.matches("\t200 OK").count(), 1);
    assert!(server.times()[1] >= 4.0, "{:?}", server.times());
}

#[tokio::test]
async fn a_wait_that_is_too_long_fails_at_once_and_one_that_is_unreadable_is_ignored() {
    for (wait, outcome, requests) in [("86400", "over --max-wait)", 1), ("soon", "429 Too Many Requests", 2)] {
        let server = Witness::start(move |_| async move { come_back_after(wait) }).await;
        let ended = fetch(server.urls(1), "--retries 1").await;
        assert!(ended.stdout.trim_end().ends_with(outcome), "{ended:?}");
        assert_eq!(server.times().len(), requests);
    }
}
