//! Adds a customer and a risk score to each of a stream of transactions, from two APIs that each allow 100 calls a
//! second and sometimes fail. Every transaction comes out once and in order, and neither API has to answer 429.
//!
//!     cargo run --release --example enrich

#[path = "../support/server.rs"]
mod server;
mod stand_in;

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join;
use futures_util::stream;
use paceline::prelude::*;
use paceline::{Limit, Rate, Retry, StrictWindow};
use paceline_tokio::TokioClock;
use stand_in::StandIn;

const TRANSACTIONS: u32 = 500;

struct Api {
    url: String,
    http: reqwest::Client,
    quota: StrictWindow<TokioClock>,
    retry: Retry<TokioClock>,
}

impl Api {
    fn new(url: String) -> Result<Self> {
        Ok(Self {
            url,
            http: reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(10)).build()?,
            quota: StrictWindow::new(Rate::per_second(100), TokioClock::new()),
            retry: Retry::new(TokioClock::new()).cap(Duration::from_millis(500)).budget(Duration::from_secs(60)),
        })
    }

    async fn look_up(&self, id: u32) -> Result<String> {
        let attempt = || async {
            // Each attempt counts until its reply is in, so no delay on the way can crowd the server's window.
            let _in_flight = self.quota.begin(1).await.expect("one token fits, and the quota stays open");
            self.http.get(format!("{}/{id}", self.url)).send().await?.error_for_status()?.text().await
        };
        let may_pass = |error: &reqwest::Error| error.status().is_none_or(|status| status.is_server_error());
        Ok(self.retry.run(attempt).when(may_pass).await?)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    static CUSTOMERS: StandIn = StandIn::new(|id| format!("customer-{}", id % 37));
    static RISKS: StandIn = StandIn::new(|id| format!("risk-{}", id * 7 % 100));
    let customers = &Api::new(CUSTOMERS.start().await?)?;
    let risks = &Api::new(RISKS.start().await?)?;
    let start = Instant::now();

    // The wide window lets later transactions go on while an early one waits to retry.
    stream::iter(1..=TRANSACTIONS)
        .try_parallel_map_ordered(Limit::new(32).window(512), |id| async move {
            let (customer, risk) = try_join(customers.look_up(id), risks.look_up(id)).await?;
            anyhow::Ok((id, customer, risk))
        })
        .try_for_each(|(id, customer, risk)| async move { Ok(writeln!(io::stdout(), "{id}\t{customer}\t{risk}")?) })
        .await?;

    eprintln!("{TRANSACTIONS} transactions in {:.1?}\ncustomers: {CUSTOMERS}\nrisks: {RISKS}", start.elapsed());
    Ok(())
}
