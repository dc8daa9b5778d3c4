//! Streams a CSV file into a PostgreSQL table, one row on each of the pool's connections at a time.
//!
//!     cargo run --release --example load_csv -- payments.csv --table payments --database postgres://localhost/shop

#[path = "../support/blocking.rs"]
mod blocking;
mod rows;
mod table;

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use deadpool_postgres::tokio_postgres::NoTls;
use deadpool_postgres::{Manager, Pool, Runtime};
use paceline::prelude::*;
use rows::Row;
use table::Table;

/// Streams a CSV file into a PostgreSQL table. Bad rows are reported by line, and the rest go in.
///
/// Exits with 1 if any row was bad, and with 2 if it could not go on.
#[derive(Parser)]
#[command(name = "load_csv")]
struct Options {
    /// A UTF-8 file, with commas, semicolons or tabs, whose first row names columns of the table
    file: PathBuf,
    /// The table, which must exist, as NAME or SCHEMA.NAME
    #[arg(long)]
    table: String,
    /// Where the database is, such as postgres://user@localhost/shop
    #[arg(long, value_name = "URL", env = "DATABASE_URL", hide_env_values = true)]
    database: String,
    /// The size of the connection pool, and so how many rows go in at once
    #[arg(long, value_name = "N", default_value = "8")]
    connections: NonZeroUsize,
}

/// Loads the file, and returns how many rows were bad.
async fn load(options: &Options) -> Result<u64> {
    let database = Manager::new(options.database.parse().context("--database is not understood")?, NoTls);
    let pool = Pool::builder(database).max_size(options.connections.get());
    let pool = pool.runtime(Runtime::Tokio1).create_timeout(Some(Duration::from_secs(15))).build()?;
    let unreadable = || format!("cannot read {}", options.file.display());
    let (header, rows) = rows::open(&options.file).with_context(unreadable)?;
    let table = &Table::open(&pool, &options.table, &header).await?;
    let (loaded, bad) = (&Cell::new(0_u64), &Cell::new(0));

    // A bad row is a result like any other, and comes out in the file's order. An `Err`, such as a lost database,
    // ends the load once the inserts under way are accounted for.
    let ended = blocking::stream(rows)
        .try_parallel_map_ordered(pool.status().max_size, |row: Result<Row>| async move {
            let Row { lines, fields } = row.with_context(unreadable)?;
            let verdict = table.insert(&fields).await.with_context(|| format!("stopped at {lines}"))?;
            anyhow::Ok((lines, verdict))
        })
        .finish_running()
        .try_for_each(|(lines, verdict)| async move {
            match verdict {
                Ok(()) => loaded.set(loaded.get() + 1),
                Err(reason) => {
                    eprintln!("{lines}: {reason}");
                    bad.set(bad.get() + 1);
                }
            }
            Ok(())
        })
        .await;

    println!("{} rows loaded, {} bad", loaded.get(), bad.get());
    ended.map(|()| bad.get())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match load(&Options::parse()).await {
        Ok(bad) => ExitCode::from(u8::from(bad > 0)),
        Err(error) => {
            eprintln!("load_csv: {error:#}");
            ExitCode::from(2)
        }
    }
}
