use std::time::{Duration, Instant};

use reqwest::{Response, StatusCode};
use tokio::process::Child;

use crate::{example, lines_of, patiently};

struct Service {
    _process: Child,
    url: String,
    http: reqwest::Client,
}

impl Service {
    async fn start() -> Self {
        let mut process = example("serve").args(["--listen", "127.0.0.1:0"]).spawn().unwrap();
        let greeting = patiently(lines_of(&mut process).next_line()).await.unwrap().unwrap();
        let url = greeting.strip_prefix("Listening on ").unwrap().to_owned();
        Self { _process: process, url, http: reqwest::Client::builder().no_proxy().build().unwrap() }
    }

    async fn get(&self, key: Option<&str>) -> Response {
        let request = key.into_iter().fold(self.http.get(&self.url), |request, key| request.header("x-api-key", key));
        patiently(request.send()).await.unwrap()
    }

    /// How many requests pass before one is refused, and the refusal.
    async fn exhaust(&self, key: Option<&str>) -> (u32, Response) {
        for passed in 0..1000 {
            let response = self.get(key).await;
            if response.status() != StatusCode::OK {
                return (passed, response);
            }
        }
        panic!("nothing was refused");
    }
}

fn retry_after(refusal: &Response) -> u64 {
    assert_eq!(refusal.status(), StatusCode::TOO_MANY_REQUESTS);
    refusal.headers()["retry-after"].to_str().unwrap().parse().unwrap()
}

#[tokio::test]
async fn each_client_gets_its_own_tiers_burst_and_then_the_reason() {
    let service = Service::start().await;
    for (key, tier, burst, interval) in [
        (None, "anonymous tier allows 6/min", 2, 10.0),
        (Some("demo-free"), "free tier allows 30/min", 5, 2.0),
        (Some("demo-free-2"), "free tier allows 30/min", 5, 2.0),
        (Some("demo-pro"), "pro tier allows 10/s", 50, 0.1),
    ] {
        let start = Instant::now();
        let (passed, refusal) = service.exhaust(key).await;
        let earned = (start.elapsed().as_secs_f64() / interval) as u32;
        assert!((burst..=burst + earned).contains(&passed), "{passed} passed for {key:?}");

        let seconds = retry_after(&refusal);
        assert!((1..=interval.ceil() as u64).contains(&seconds));
        let why = format!("The {tier}, in bursts of {burst}. Try again in {seconds} s.\n");
        assert_eq!(refusal.text().await.unwrap(), why);
    }
    assert_eq!(service.get(Some("invented")).await.status(), StatusCode::UNAUTHORIZED);
}

#[tokio::test]
async fn a_client_that_obeys_retry_after_is_served() {
    let service = Service::start().await;
    let (_, refusal) = service.exhaust(Some("demo-free")).await;
    tokio::time::sleep(Duration::from_secs(retry_after(&refusal))).await;
    assert_eq!(service.get(Some("demo-free")).await.status(), StatusCode::OK);
}
