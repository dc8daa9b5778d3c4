//! Runs each example as its user would, against real servers on loopback. Start it with `.ci/examples`.

#![cfg(unix)]

mod enrich;
mod fetch;
mod fetch_pace;
mod load_csv;
mod serve;
#[path = "../../examples/support/server.rs"]
mod server;
mod transcode;

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

/// The built example `name`.
fn path_of(name: &str) -> PathBuf {
    let path = env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples").join(name);
    assert!(path.exists(), "{} is not built; run .ci/examples", path.display());
    path
}

/// A command whose pipes are ours, that keeps to loopback, and that ends with the test.
fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command.env("NO_PROXY", "127.0.0.1");
    command
}

fn example(name: &str) -> Command {
    command(path_of(name))
}

/// Awaits `future`, with a limit that only a hang reaches.
async fn patiently<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(300), future).await.expect("it hung")
}

fn lines_of(child: &mut Child) -> Lines<BufReader<ChildStdout>> {
    BufReader::new(child.stdout.take().unwrap()).lines()
}

#[derive(Debug)]
struct Ended {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

async fn wait_for(child: Child) -> Ended {
    let output = patiently(child.wait_with_output()).await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ended { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

async fn run(command: &mut Command) -> Ended {
    wait_for(command.spawn().unwrap()).await
}

/// Runs a command that must succeed, and returns its output.
async fn output_of(command: &mut Command) -> String {
    let ended = run(command).await;
    assert_eq!(ended.code, Some(0), "{ended:?}");
    ended.stdout
}

/// Requires one of a few timings to be at most `longest`. A busy machine adds time, and never takes any away.
async fn assert_can_take_at_most(longest: f64, mut seconds: impl AsyncFnMut() -> f64) {
    let mut timings = Vec::new();
    while timings.last().is_none_or(|&last| last > longest) {
        assert!(timings.len() < 5, "{timings:?} are all over {longest} s");
        timings.push(seconds().await);
    }
    println!("took {timings:.3?} s of at most {longest:.3}");
}

#[tokio::test]
async fn the_smol_example_prints_its_pages_in_order() {
    let output = output_of(&mut example("smol_downloads")).await;
    let pages = output.lines().map(|line| line.split(' ').nth(1).unwrap().parse::<u32>().unwrap());
    assert!(pages.eq(1..=12), "{output}");
}
