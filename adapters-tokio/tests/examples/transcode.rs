//! `transcode` with the real ffmpeg.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use tempfile::TempDir;

use crate::{command, example, output_of, patiently, run, wait_for};

/// A folder of test videos that each last `seconds`.
async fn videos(names: &[&str], seconds: u32) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let picture = format!("testsrc=duration={seconds}:size=64x48:rate=25");
    let paths = names.iter().map(|name| folder.path().join(name));
    output_of(command("ffmpeg").args(["-v", "error", "-f", "lavfi", "-i", &picture]).args(paths)).await;
    folder
}

fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// How many ffmpeg processes are at work on `folder`, whoever their parent is by now.
async fn ffmpegs_on(folder: &TempDir) -> usize {
    let processes = output_of(command("ps").args(["-Aww", "-o", "args="])).await;
    let folder = folder.path().to_str().unwrap();
    processes.lines().filter(|line| line.starts_with("ffmpeg ") && line.contains(folder)).count()
}

#[tokio::test]
async fn every_video_gets_every_height_and_a_broken_one_stops_nothing() {
    let (input, output) = (videos(&["-a b:c.mov", "clip.mkv", "clip.mp4"], 1).await, tempfile::tempdir().unwrap());
    fs::write(input.path().join("broken.mp4"), "not a video").unwrap();
    fs::write(input.path().join("notes.txt"), "not a video").unwrap();
    let ended = run(example("transcode").current_dir(&input).arg(".").arg(output.path()).arg("--heights=24,36")).await;
    assert_eq!((ended.code, ended.stdout.lines().count()), (Some(1), 6), "{ended:?}");
    assert!(["broken.mp4 at 24p", "broken.mp4 at 36p", "notes.txt"].iter().all(|name| ended.stderr.contains(name)));

    assert_eq!(names_in(&output).len(), 6);
    for video in ["-a b:c.mov", "clip.mkv", "clip.mp4"] {
        for (height, size) in [(24, "32,24,25\n"), (36, "48,36,25\n")] {
            let mut probe = command("ffprobe");
            probe.args(["-v", "error", "-show_entries", "stream=width,height,nb_frames", "-of", "csv=p=0"]);
            assert_eq!(output_of(probe.arg(output.path().join(format!("{video}-{height}p.mp4")))).await, size);
        }
    }
}

#[tokio::test]
async fn one_process_runs_on_each_core_and_an_interruption_leaves_none() {
    let cores = thread::available_parallelism().unwrap().get();
    // Enlarged this much, each version takes minutes, so a process that is gone was killed.
    let input = videos(&["long.mp4"], 300).await;
    let heights: Vec<_> = (0..cores + 2).map(|step| (1080 + 2 * step).to_string()).collect();
    for signal in ["-INT", "-TERM", "-HUP"] {
        let output = tempfile::tempdir().unwrap();
        let mut transcode = example("transcode");
        let child = transcode.args([input.path(), output.path()]).args(["--heights", &heights.join(",")]).spawn();
        let child = child.unwrap();
        patiently(async {
            while ffmpegs_on(&input).await < cores {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        })
        .await;
        tokio::time::sleep(Duration::from_millis(300)).await;
        let running = ffmpegs_on(&input).await;

        // To the parent alone: a terminal would tell the children too, and hide a fault.
        output_of(command("kill").args([signal, &child.id().unwrap().to_string()])).await;
        assert_eq!((wait_for(child).await.code, running), (Some(130), cores));
        // A killed process takes a moment to go.
        for _ in 0..100 {
            if ffmpegs_on(&input).await > 0 {
                tokio::time::sleep(Duration::from_millis(50)).await;
            } else {
                break;
            }
        }
        assert_eq!((ffmpegs_on(&input).await, names_in(&output)), (0, vec![]), "after {signal}");
    }
}
