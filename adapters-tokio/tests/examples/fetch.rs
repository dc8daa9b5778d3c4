//! What `fetch` reads and prints.

use std::future::{pending, ready};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{Router, get};
use futures_util::{StreamExt, stream};
use tokio::io::AsyncWriteExt;
use tokio::sync::Notify;

use crate::{Ended, assert_can_take_at_most, command, example, lines_of, output_of, patiently, run, server, wait_for};

/// Runs `fetch` on a file that holds `urls`.
pub async fn fetch(urls: impl AsRef<[u8]>, options: &str) -> Ended {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, urls).unwrap();
    run(example("fetch").arg(file.path()).args(options.split_whitespace())).await
}

/// A server on which `/N` answers with status N, and `/wait` answers only after `/go` has been asked for.
async fn site() -> String {
    let go = Arc::new(Notify::new());
    let wait = go.clone();
    let endless = || stream::once(ready(Ok::<_, std::io::Error>("begun"))).chain(stream::pending());
    let routes = Router::new()
        .route("/{status}", get(async |Path(status)| StatusCode::from_u16(status).unwrap()))
        .route("/go", get(move || async move { go.notify_one() }))
        .route("/wait", get(move || async move { wait.notified().await }))
        .route("/silent", get(pending::<()>))
        .route("/endless", get(move || ready(Body::from_stream(endless()))));
    server::start(routes).await.unwrap()
}

#[tokio::test]
async fn the_demo_takes_two_seconds_ten_at_a_time_and_ignores_proxies() {
    let proxy = server::start(Router::new().fallback(StatusCode::BAD_GATEWAY)).await.unwrap();
    assert_can_take_at_most(2.5, async || {
        let mut demo = example("fetch");
        demo.env_remove("NO_PROXY").env_remove("no_proxy").env("http_proxy", &proxy).env("ALL_PROXY", &proxy);
        let output = output_of(&mut demo).await;
        assert!(output.ends_with("Peak concurrency at the server: 10\n"), "{output}");
        let seconds = output.strip_prefix("Fetched 100 profiles in ").unwrap().split(' ').next().unwrap();
        let seconds = seconds.parse().unwrap();
        assert!(seconds >= 2.0);
        seconds
    })
    .await;
}

#[tokio::test]
async fn failures_and_bad_lines_are_reported_and_the_rest_go_on() {
    let site = site().await;
    // Bound but not listening, so connections are refused and no one else can take the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let cases = [
        (format!("{site}/404").into_bytes(), "404 Not Found"),
        (format!("http://{}/", closed.local_addr().unwrap()).into_bytes(), "error: Connection refused"),
        (b"127.0.0.1/page".to_vec(), "error: not a URL that starts with http:// or https://"),
        (b"http://".to_vec(), "error: not a URL: empty host"),
        (format!("{site}/200\t{site}/200").into_bytes(), "error: not one URL"),
        ([site.as_bytes(), b"/caf\xe9"].concat(), "error: not UTF-8 text"),
        (format!("{site}/{}", "x".repeat(100_000)).into_bytes(), "error: the line is longer than"),
        (format!("{site}/301").into_bytes(), "301 Moved Permanently"),
        (format!("{site}/200").into_bytes(), "200 OK"),
    ];
    let ended = fetch(cases.each_ref().map(|(line, _)| &line[..]).join(&b'\n'), "--ordered").await;
    assert_eq!((ended.code, ended.stdout.lines().count(), &*ended.stderr), (Some(1), cases.len(), ""));
    for (line, (_, outcome)) in ended.stdout.lines().zip(cases) {
        assert!(line.split_once('\t').unwrap().1.starts_with(outcome), "{line}");
    }
}

#[tokio::test]
async fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let site = site().await;
    for end in ["\n", "\r\n", "\r"] {
        let urls = format!("\u{feff}{site}/200{end}{end} \t{end}# a note{end}  {site}/201 {end}{site}/202");
        let ended = fetch(urls, "--ordered").await;
        assert_eq!(ended.stdout, format!("{site}/200\t200 OK\n{site}/201\t201 Created\n{site}/202\t202 Accepted\n"));
        assert_eq!(ended.code, Some(0));
    }
}

#[tokio::test]
async fn results_come_while_standard_input_is_idle_and_as_they_finish() {
    let site = site().await;
    let mut child = example("fetch").arg("-").spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), lines_of(&mut child));
    input.write_all(format!("{site}/wait\n{site}/200\n").as_bytes()).await.unwrap();
    assert_eq!(patiently(output.next_line()).await.unwrap().unwrap(), format!("{site}/200\t200 OK"));
    assert_eq!(fetch(format!("{site}/go"), "").await.code, Some(0));
    assert_eq!(patiently(output.next_line()).await.unwrap().unwrap(), format!("{site}/wait\t200 OK"));
    drop(input);
    assert_eq!(wait_for(child).await.code, Some(0));
}

#[tokio::test]
async fn ordered_results_wait_for_an_earlier_slow_one() {
    let site = site().await;
    let ended = fetch(format!("{site}/wait\n{site}/200\n{site}/go"), "--ordered --concurrency 2").await;
    assert_eq!(ended.stdout, format!("{site}/wait\t200 OK\n{site}/200\t200 OK\n{site}/go\t200 OK\n"));
}

#[tokio::test]
async fn input_is_not_read_far_ahead_of_the_requests() {
    let urls = format!("{}/silent\n", site().await).repeat(100_000);
    let mut child = example("fetch").arg("-").spawn().unwrap();
    let writing = child.stdin.as_mut().unwrap().write_all(urls.as_bytes());
    assert!(tokio::time::timeout(Duration::from_secs(1), writing).await.is_err());
}

#[tokio::test]
async fn a_server_that_hangs_before_or_in_its_reply_times_out() {
    let site = site().await;
    let ended = fetch(format!("{site}/silent\n{site}/endless"), "--timeout 1").await;
    assert_eq!((ended.code, ended.stdout.matches("\terror: timed out").count()), (Some(1), 2), "{ended:?}");
}

#[tokio::test]
async fn a_closed_output_ends_it_quietly_though_the_input_stays_open() {
    let site = site().await;
    let mut child = example("fetch").args(["-", "--timeout", "9999"]).spawn().unwrap();
    drop(child.stdout.take());
    let mut input = child.stdin.take().unwrap();
    input.write_all(format!("{site}/silent\n{site}/200\n").as_bytes()).await.unwrap();
    let ended = wait_for(child).await;
    assert_eq!((ended.code, &*ended.stderr), (Some(0), ""));
}

#[tokio::test]
async fn bad_arguments_are_refused_with_the_cause() {
    for (arguments, cause) in [
        ("missing.txt", "cannot read missing.txt: No such file"),
        (".", "cannot read .: Is a directory"),
        ("- --concurrency 0", "--concurrency"),
        ("- --rate 20", "a rate needs a period"),
        ("- --quota 0/s", "the rate is 0"),
        ("- --rate 1/s --burst 0", "--burst"),
        ("- --burst 5", "--rate"),
    ] {
        let ended = run(example("fetch").args(arguments.split(' '))).await;
        assert!(ended.code == Some(2) && ended.stderr.contains(cause), "{arguments}: {ended:?}");
    }
}

#[tokio::test]
async fn https_works_with_a_trusted_certificate_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let openssl = |arguments: &str| {
        let mut openssl = command("openssl");
        openssl.current_dir(&folder).args(arguments.split_whitespace());
        openssl
    };
    output_of(&mut openssl(
        "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=loopback \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE",
    ))
    .await;
    let mut site = openssl("s_server -accept 127.0.0.1:0 -cert cert.pem -key key.pem -HTTP").spawn().unwrap();
    let mut log = lines_of(&mut site);
    let url = loop {
        if let Some(address) = patiently(log.next_line()).await.unwrap().unwrap().strip_prefix("ACCEPT ") {
            break format!("https://{address}/reply");
        }
    };
    std::fs::write(folder.path().join("reply"), "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi").unwrap();
    std::fs::write(folder.path().join("urls"), &url).unwrap();

    let trusting = output_of(example("fetch").current_dir(&folder).arg("urls").env("SSL_CERT_FILE", "cert.pem")).await;
    assert_eq!(trusting, format!("{url}\t200 OK\n"));
    let wary = fetch(&url, "").await;
    assert!(wary.code == Some(1) && wary.stdout.contains("invalid peer certificate"), "{wary:?}");
}
