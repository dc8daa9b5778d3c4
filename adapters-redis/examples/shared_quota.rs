//! Draws on a shared quota as fast as it may, and prints a line for each grant. Start several at once:
//!
//! ```sh
//! cargo run --release --example shared_quota -- --url redis://127.0.0.1 --rate 200/s --burst 10 --seconds 5
//! ```
//!
//! A line is the time of the grant, in microseconds since 1970.

use std::error::Error;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use paceline::{Clock, Rate};
use paceline_redis::{Server, SharedLimiter};
use paceline_tokio::TokioClock;

const USAGE: &str = "usage: shared_quota --url URL --rate 200/s --burst 10 --seconds 5 [--name NAME] [--cluster]";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let outcome = match from_arguments() {
        Ok((quota, span)) => TokioClock::new().timeout(span, draw_on(&quota)).await.unwrap_or(Ok(())),
        Err(error) => Err(format!("{error}\n{USAGE}").into()),
    };
    outcome.inspect_err(|error| eprintln!("shared_quota: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn from_arguments() -> Result<(SharedLimiter, Duration), Box<dyn Error>> {
    let mut arguments = pico_args::Arguments::from_env();
    let url: String = arguments.value_from_str("--url")?;
    let rate: Rate = arguments.value_from_str("--rate")?;
    let burst = arguments.value_from_str("--burst")?;
    let span = Duration::try_from_secs_f64(arguments.value_from_str("--seconds")?)?;
    let name: String = arguments.opt_value_from_str("--name")?.unwrap_or("shared_quota".into());
    let clock = TokioClock::new();
    let server =
        if arguments.contains("--cluster") { Server::cluster([url], clock) } else { Server::open(&url, clock) };
    if !arguments.finish().is_empty() {
        return Err("there is an unknown argument".into());
    }
    Ok((SharedLimiter::try_bucket(rate, burst, &server?, &name)?, span))
}

async fn draw_on(quota: &SharedLimiter) -> Result<(), Box<dyn Error>> {
    loop {
        quota.acquire(1).await?;
        match writeln!(std::io::stdout(), "{}", SystemTime::UNIX_EPOCH.elapsed()?.as_micros()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
            written => written?,
        }
    }
}
