//! Fetches URLs many at once, at a set pace.
//!
//!     cargo run --release --example fetch
//!     cargo run --release --example fetch -- urls.txt --concurrency 20 --rate 50/s --retries 3

#[path = "../support/blocking.rs"]
mod blocking;
mod client;
mod demo;
mod input;
#[path = "../support/server.rs"]
mod server;

use std::cell::Cell;
use std::io::{self, Write};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use client::Client;
use paceline::Rate;
use paceline::prelude::*;
use paceline_tokio::spawn_blocking;

/// Fetches URLs many at once, and prints each with its status or error.
///
/// Exits with 1 if any failed (an error, or a status of 400 or more), and with 2 if it could not run.
#[derive(Parser)]
#[command(name = "fetch")]
struct Options {
    /// A file with one URL on each line, or - for standard input. Without it, a demo runs on loopback
    file: Option<PathBuf>,
    /// How many URLs to fetch at once
    #[arg(long, value_name = "N", default_value = "10")]
    concurrency: NonZeroUsize,
    /// Print results in input order, not as they finish
    #[arg(long)]
    ordered: bool,
    /// Space requests evenly at this rate, such as 20/s or 500/min
    #[arg(long)]
    rate: Option<Rate>,
    /// How many requests --rate lets through together, at the start or after a lull
    #[arg(long, value_name = "N", default_value = "1", requires = "rate")]
    burst: NonZeroU64,
    /// Never let a server see more than this in any one period, such as 20/s
    #[arg(long, value_name = "RATE")]
    quota: Option<Rate>,
    /// Try again this often after a network error, or a status of 408, 429 or 5xx
    #[arg(long, value_name = "N", default_value = "0")]
    retries: u32,
    /// The longest that one request may take
    #[arg(long, value_name = "SECONDS", default_value = "30")]
    timeout: NonZeroU64,
    /// The longest Retry-After to wait for. A URL that is told to wait longer fails
    #[arg(long, value_name = "SECONDS", default_value = "300")]
    max_wait: u64,
}

/// Prints a line for each URL in `file`, and tells whether all succeeded.
async fn fetch_all(file: &Path, options: &Options) -> Result<bool> {
    let client = &Client::new(reqwest::Client::builder(), options)?;
    let all_succeeded = &Cell::new(true);
    let unreadable = || format!("cannot read {}", file.display());
    let lines = blocking::stream(input::lines(file).with_context(unreadable)?);

    let fetch = |line: io::Result<input::Line>| async move {
        let line = line.with_context(unreadable)?;
        let outcome = match line.url() {
            Ok(url) => client.get(&url).await.map_err(|failure| failure.to_string()),
            Err(reason) => Err(format!("error: {reason}")),
        };
        all_succeeded.set(all_succeeded.get() && outcome.is_ok());
        anyhow::Ok(format!("{line}\t{}", outcome.map_or_else(|failure| failure, |status| status.to_string())))
    };
    // Off this thread, so that requests go on while the output's reader is slow.
    let print = |report| spawn_blocking(move || Ok(writeln!(io::stdout(), "{report}")?));

    let limit = options.concurrency;
    let printed = if options.ordered {
        lines.try_parallel_map_ordered(limit, fetch).try_for_each(print).await
    } else {
        lines.try_parallel_map(limit, fetch).finish_running().try_for_each(print).await
    };
    match printed {
        Err(error) if !is_closed_pipe(&error) => Err(error),
        _ => Ok(all_succeeded.get()),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe)
}

#[tokio::main]
async fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = match &options.file {
        Some(file) => fetch_all(file, &options).await,
        None => demo::run(&options).await.map(|()| true),
    };
    match outcome {
        Ok(all_succeeded) => ExitCode::from(u8::from(!all_succeeded)),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("fetch: {error:#}");
            ExitCode::from(2)
        }
    }
}
