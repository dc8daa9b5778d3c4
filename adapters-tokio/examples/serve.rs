//! An axum service that gives each client the rate of its tier, and tells one that is too fast when to come back.
//!
//!     cargo run --release --example serve
//!     curl -i -H 'x-api-key: demo-free' http://127.0.0.1:3000/

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{ConnectInfo, Request, State};
use axum::http::{StatusCode, header::RETRY_AFTER};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{Router, get};
use clap::Parser;
use paceline::{KeyedBuckets, KeyedError, Quota, Rate, TryAcquireError};
use paceline_tokio::TokioClock;
use tokio::net::TcpListener;

/// Serves a greeting, as often as each client's tier allows. The API keys are demo-free, demo-free-2 and demo-pro.
#[derive(Parser)]
#[command(name = "serve")]
struct Options {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1:3000")]
    listen: SocketAddr,
}

struct Tier {
    name: &'static str,
    rate: Rate,
    burst: u64,
}

const ANONYMOUS: Tier = Tier { name: "anonymous", rate: Rate::per_minute(6), burst: 2 };
const FREE: Tier = Tier { name: "free", rate: Rate::per_minute(30), burst: 5 };
const PRO: Tier = Tier { name: "pro", rate: Rate::per_second(10), burst: 50 };

/// Stands in for a table of API keys.
const ACCOUNTS: [(&str, &Tier); 3] = [("demo-free", &FREE), ("demo-free-2", &FREE), ("demo-pro", &PRO)];

#[derive(Clone, PartialEq, Eq, Hash)]
enum Client {
    Account(usize),
    Anonymous(IpAddr),
}

impl Client {
    /// Who sent `request`. An unknown key is nobody, or each invented key would earn a full bucket.
    fn of(request: &Request, address: IpAddr) -> Option<Self> {
        match request.headers().get("x-api-key") {
            Some(key) => ACCOUNTS.iter().position(|(known, _)| key == known).map(Self::Account),
            None => Some(Self::Anonymous(address)),
        }
    }

    fn tier(&self) -> &'static Tier {
        match *self {
            Self::Account(index) => ACCOUNTS[index].1,
            Self::Anonymous(_) => &ANONYMOUS,
        }
    }
}

async fn limit(
    State(buckets): State<Arc<KeyedBuckets<Client, TokioClock>>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let Some(client) = Client::of(&request, peer.ip()) else {
        return (StatusCode::UNAUTHORIZED, "That API key is not known.\n").into_response();
    };
    match buckets.try_acquire(&client, 1) {
        Ok(()) => next.run(request).await,
        Err(KeyedError::Bucket(TryAcquireError::NotYet(wait))) => {
            // Rounded up, so that a client that obeys is not refused again.
            let seconds = wait.as_nanos().div_ceil(1_000_000_000).to_string();
            let Tier { name, rate, burst } = client.tier();
            let why = format!("The {name} tier allows {rate}, in bursts of {burst}. Try again in {seconds} s.\n");
            (StatusCode::TOO_MANY_REQUESTS, [(RETRY_AFTER, seconds)], why).into_response()
        }
        // The table of clients is full, which is not this client's doing.
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "10")], "Too many clients.\n").into_response(),
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let Options { listen } = Options::parse();
    let quota = |client: &Client| Quota::new(client.tier().rate, client.tier().burst);
    let buckets = Arc::new(KeyedBuckets::new(100_000, quota, TokioClock::new()));
    let routes = Router::new().route("/", get("Hello.\n")).layer(middleware::from_fn_with_state(buckets, limit));

    let listener = TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
    println!("Listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>()).await?)
}
