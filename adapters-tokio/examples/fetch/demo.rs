//! A run against a server of our own, for when no file is given.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use axum::extract::Path;
use axum::routing::{Router, get};
use indicatif::ProgressBar;
use paceline::prelude::*;

use crate::server::{self, Gauge};
use crate::{Client, Options};

const PROFILES: u32 = 100;
const REPLY_TIME: Duration = Duration::from_millis(200);

static SERVING: Gauge = Gauge::new();

async fn profile(Path(id): Path<u32>) -> String {
    SERVING.busy_for(REPLY_TIME).await;
    format!("profile {id}")
}

pub async fn run(options: &Options) -> Result<()> {
    let server = &server::start(Router::new().route("/profiles/{id}", get(profile))).await?;
    let client = &Client::new(reqwest::Client::builder().no_proxy(), options)?;
    let bar = &ProgressBar::new(PROFILES.into());
    let start = Instant::now();

    (1..=PROFILES)
        .try_parallel_map(options.concurrency, |id| async move {
            let url = format!("{server}/profiles/{id}").parse()?;
            client.get(&url).await.map_err(|failure| anyhow!("{url}: {failure}"))
        })
        .try_for_each(|_status| async {
            bar.inc(1);
            Ok(())
        })
        .await?;

    bar.finish_and_clear();
    let (took, one_by_one) = (start.elapsed().as_secs_f64(), (REPLY_TIME * PROFILES).as_secs());
    writeln!(io::stdout(), "Fetched {} profiles in {took:.2} s. One by one takes {one_by_one} s.", bar.position())?;
    writeln!(io::stdout(), "Peak concurrency at the server: {}", SERVING.peak())?;
    Ok(())
}
