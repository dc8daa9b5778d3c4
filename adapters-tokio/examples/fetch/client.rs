//! One URL's requests: paced, retried, and held back when a server asks.

use std::fmt;
use std::time::{Duration, SystemTime};

use paceline::{MultiLimiter, Rate, Retry, Rule};
use paceline_tokio::TokioClock;
use reqwest::header::{DATE, HeaderMap, RETRY_AFTER};
use reqwest::{ClientBuilder, StatusCode, Url, redirect};

use crate::Options;

const UNLIMITED: Rule = Rule::bucket(Rate::per_second(1_000_000_000), 1_000_000_000);

pub struct Client {
    http: reqwest::Client,
    /// The rate and the quota, which every attempt shares.
    limiter: MultiLimiter<TokioClock, 2>,
    retry: Retry<TokioClock>,
    max_wait: Duration,
}

impl Client {
    pub fn new(http: ClientBuilder, options: &Options) -> reqwest::Result<Self> {
        let rate = options.rate.map_or(UNLIMITED, |rate| Rule::bucket(rate, options.burst.get()));
        let quota = options.quota.map_or(UNLIMITED, Rule::window);
        let http = http
            .user_agent("paceline-fetch")
            .timeout(Duration::from_secs(options.timeout.get()))
            // Following a redirect would be a request that the limiter never saw.
            .redirect(redirect::Policy::none())
            // A list of many hosts would otherwise leave a socket open to each.
            .pool_idle_timeout(Duration::from_secs(2));
        Ok(Self {
            http: http.build()?,
            limiter: MultiLimiter::new([rate, quota], TokioClock::new()),
            retry: Retry::new(TokioClock::new()).retries(options.retries),
            max_wait: Duration::from_secs(options.max_wait),
        })
    }

    /// The status of `url`, or its last attempt's failure.
    pub async fn get(&self, url: &Url) -> Result<StatusCode, Failure> {
        let attempts = self.retry.run(|| self.attempt(url)).when(Failure::may_pass);
        attempts.await.map_err(|error| error.into_inner().expect("each attempt ends with its own result"))
    }

    async fn attempt(&self, url: &Url) -> Result<StatusCode, Failure> {
        // The request counts against the quota until its reply begins, by when the server has surely seen it.
        let in_flight = self.limiter.begin([1, 1]).await.expect("one token fits, and the limiter stays open");
        let mut response = self.http.get(url.clone()).send().await.map_err(Failure::Network)?;

        let status = response.status();
        if let StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE = status {
            match retry_after(response.headers()) {
                Some(wait) if wait > self.max_wait => return Err(Failure::WaitTooLong(status, wait)),
                // This holds back every request, and so this URL's retry too.
                Some(wait) => self.limiter.pause_for(wait),
                None => {}
            }
        }
        drop(in_flight);

        while response.chunk().await.map_err(Failure::Network)?.is_some() {}
        if status.as_u16() < 400 { Ok(status) } else { Err(Failure::Status(status)) }
    }
}

/// The wait that a Retry-After header names, in seconds or as a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    if let Ok(seconds) = text(RETRY_AFTER)?.parse() {
        return Some(Duration::from_secs(seconds));
    }
    // By the server's own clock where it tells us, since ours may differ.
    date(RETRY_AFTER)?.duration_since(date(DATE).unwrap_or_else(SystemTime::now)).ok()
}

pub enum Failure {
    Status(StatusCode),
    WaitTooLong(StatusCode, Duration),
    Network(reqwest::Error),
}

impl Failure {
    /// Whether trying again could help.
    fn may_pass(&self) -> bool {
        match self {
            Self::Status(status) => matches!(status.as_u16(), 408 | 429 | 500..600),
            Self::WaitTooLong(..) => false,
            Self::Network(error) => !error.is_builder(),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => status.fmt(f),
            Self::WaitTooLong(status, wait) => write!(f, "{status} (Retry-After is {wait:.0?}, over --max-wait)"),
            Self::Network(error) if error.is_timeout() => f.write_str("error: timed out (see --timeout)"),
            Self::Network(error) => write!(f, "error: {}", anyhow::Chain::new(error).last().unwrap_or(error)),
        }
    }
}
