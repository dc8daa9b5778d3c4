//! Converts every video in a folder to several resolutions, with one ffmpeg process for each core.
//!
//!     cargo run --release --example transcode -- videos/ out/ --heights 720,360

use std::cell::Cell;
use std::num::NonZeroU16;
use std::path::{self, Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::{fs, io, thread};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use paceline::prelude::*;
use tokio::process::Command;

const VIDEO_EXTENSIONS: [&str; 10] = ["avi", "flv", "m4v", "mkv", "mov", "mp4", "mpeg", "mpg", "webm", "wmv"];

/// Converts every video in a folder to several resolutions, with one ffmpeg process for each core.
#[derive(Parser)]
#[command(name = "transcode")]
struct Options {
    /// The folder of videos
    input: PathBuf,
    /// The folder for the results, where clip.mov becomes clip.mov-720p.mp4
    output: PathBuf,
    /// The heights to make, in pixels
    #[arg(long, value_delimiter = ',', default_value = "720,480,360")]
    heights: Vec<NonZeroU16>,
}

/// The videos in `folder`, by absolute paths, which ffmpeg cannot take for an option or a protocol.
fn videos_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut videos = Vec::new();
    for entry in fs::read_dir(path::absolute(folder)?)? {
        let path = entry?.path();
        match path.extension() {
            Some(extension) if VIDEO_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) => {
                videos.push(path);
            }
            _ => eprintln!("skipped {}: its name does not end like a video's", path.display()),
        }
    }
    videos.sort();
    Ok(videos)
}

/// Makes one version of `video`. Dropping this future kills ffmpeg, and only a whole file reaches `output`.
async fn transcode(video: &Path, height: NonZeroU16, output: &Path) -> Result<PathBuf> {
    let mut name = video.file_name().unwrap_or_default().to_owned();
    name.push(format!("-{height}p.mp4"));
    let scratch = tempfile::tempdir_in(output)?;
    let (partial, whole) = (scratch.path().join("partial.mp4"), output.join(name));

    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args(["-v", "error", "-filter_threads", "1", "-threads", "1", "-i"]).arg(video);
    ffmpeg.args(["-vf", &format!("scale=-2:{height}"), "-threads", "1"]).arg(&partial);
    let ended = ffmpeg.stdin(Stdio::null()).kill_on_drop(true).output().await.context("cannot run ffmpeg")?;
    ensure!(ended.status.success(), "ffmpeg, {}: {}", ended.status, String::from_utf8_lossy(&ended.stderr).trim());

    fs::rename(partial, &whole)?;
    Ok(whole)
}

/// Waits until the user or the system asks this program to stop.
async fn interruption() -> io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut terminate, mut hang_up) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
        tokio::select! {
            listened = tokio::signal::ctrl_c() => listened,
            _ = terminate.recv() => Ok(()),
            _ = hang_up.recv() => Ok(()),
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let Options { input, output, heights } = &Options::parse();
    let videos = videos_in(input).with_context(|| format!("cannot read {}", input.display()))?;
    fs::create_dir_all(output).with_context(|| format!("cannot create {}", output.display()))?;
    let cores = thread::available_parallelism()?.get();
    let exit_code = &Cell::new(ExitCode::SUCCESS);

    let versions = videos.iter().flat_map(|video| heights.iter().map(move |&height| (video, height)));
    let work = versions
        .parallel_map(cores, |(video, height)| async move {
            transcode(video, height, output).await.with_context(|| format!("{} at {height}p", video.display()))
        })
        .for_each(|outcome| async move {
            match outcome {
                Ok(made) => println!("{}", made.display()),
                Err(error) => {
                    eprintln!("{error:#}");
                    exit_code.set(ExitCode::FAILURE);
                }
            }
        });

    // An interruption drops the map, which drops its jobs, which kills their processes. It comes first here, so that
    // it is listened for before any process starts.
    tokio::select! {
        biased;
        listened = interruption() => listened.map(|()| ExitCode::from(130)).context("cannot listen for signals"),
        () = work => Ok(exit_code.get()),
    }
}
