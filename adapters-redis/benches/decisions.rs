//! Decisions a second on one server, beside the plain way: one call of a minimal bucket script for each decision, on
//! the same client and one multiplexed connection. The two take turns, and each one's best round counts.

#[path = "../tests/server/mod.rs"]
mod server;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use paceline::Rate;
use paceline_redis::{Server, SharedLimiter, TryAcquireError};
use paceline_tokio::TokioClock;
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, Client, InfoDict, IntoConnectionInfo, Script};
use server::Node;

const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_millis(200);
const TIMEOUT: Duration = Duration::from_secs(10);

/// The generic cell rate algorithm, which is the least that a script can do for a bucket.
const PLAIN: &str = "
    local time = redis.call('TIME')
    local now, interval, burst = time[1] * 1000000 + time[2], tonumber(ARGV[1]), tonumber(ARGV[2])
    local full_at = math.max(tonumber(redis.call('GET', KEYS[1])) or now, now) + interval
    if full_at - now > interval * burst then return math.ceil(full_at - now - interval * burst) end
    redis.call('SET', KEYS[1], full_at, 'PX', math.ceil((full_at - now) / 1000) + 1000)
    return 0";

struct Case {
    label: &'static str,
    tasks: usize,
    keys: usize,
    /// The burst is a second's worth.
    per_second: u64,
    waits: bool,
}

const OPEN: u64 = 100_000_000;
const CASES: [Case; 5] = [
    Case { label: "256 tasks, one key, `acquire`", tasks: 256, keys: 1, per_second: OPEN, waits: true },
    Case { label: "256 tasks, one key, `try_acquire`", tasks: 256, keys: 1, per_second: OPEN, waits: false },
    Case { label: "256 tasks, one key, nearly all refused", tasks: 256, keys: 1, per_second: 100, waits: false },
    Case { label: "256 tasks, a key each", tasks: 256, keys: 256, per_second: OPEN, waits: true },
    Case { label: "one task", tasks: 1, keys: 1, per_second: OPEN, waits: true },
];

#[derive(Clone, Copy, Default)]
struct Round {
    per_second: f64,
    /// The server's processor time for each decision.
    server_nanos: f64,
}

impl Round {
    fn or_faster(self, other: Self) -> Self {
        if other.per_second > self.per_second { other } else { self }
    }
}

fn processor_seconds(node: &Node) -> f64 {
    let info: InfoDict = node.query("INFO cpu");
    ["used_cpu_user", "used_cpu_sys"].iter().map(|name| info.get::<f64>(name).unwrap()).sum()
}

/// Runs tasks that each make one decision after another.
async fn round<F: Future<Output = ()> + Send>(
    node: &Node,
    tasks: usize,
    decide: impl Fn(usize) -> F + Send + Sync + 'static,
) -> Round {
    let (decide, used, start) = (Arc::new(decide), processor_seconds(node), Instant::now());
    let spawn = |task| {
        let decide = decide.clone();
        tokio::spawn(async move {
            let mut decisions = 0;
            while start.elapsed() < ROUND {
                decide(task).await;
                decisions += 1;
            }
            decisions
        })
    };
    let decisions: u32 = join_all((0..tasks).map(spawn)).await.into_iter().map(Result::unwrap).sum();
    let per_second = f64::from(decisions) / start.elapsed().as_secs_f64();
    Round { per_second, server_nanos: (processor_seconds(node) - used) * 1e9 / f64::from(decisions) }
}

#[tokio::main]
async fn main() {
    if server::program().arg("--version").output().is_err() {
        return println!("Skipped: the shared quota's benchmark needs redis-server, or REDIS_SERVER set to one.");
    }
    let node = Node::start();
    let server = Server::open(&node.url(), TokioClock::new()).unwrap().timeout(TIMEOUT);
    let address = node.url().into_connection_info().unwrap().set_tcp_settings(TcpSettings::default().set_nodelay(true));
    let config = AsyncConnectionConfig::new().set_response_timeout(Some(TIMEOUT));
    let connection =
        Client::open(address).unwrap().get_multiplexed_async_connection_with_config(&config).await.unwrap();
    let script: &Script = Box::leak(Box::new(Script::new(PLAIN)));

    println!(
        "\n### Shared quota, decisions a second\n\n| Case | paceline | A call each | Ratio | Server's ns | Its ns, a call each |"
    );
    println!("|---|---:|---:|---:|---:|---:|");
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    for Case { label, tasks, keys, per_second, waits } in CASES.into_iter().filter(|case| case.label.contains(&filter))
    {
        let bucket = SharedLimiter::bucket(Rate::per_second(per_second), per_second, &server, label);
        let ours = move |task: usize| {
            let bucket = bucket.for_key((task % keys).to_string());
            async move {
                let outcome =
                    if waits { bucket.acquire(1).await.map_err(Into::into) } else { bucket.try_acquire(1).await };
                assert!(matches!(outcome, Ok(()) | Err(TryAcquireError::NotYet(_))), "{outcome:?}");
            }
        };
        let connection = connection.clone();
        let plain = move |task: usize| {
            let (mut connection, mut call) = (connection.clone(), script.key(format!("{label}:{}", task % keys)));
            async move {
                call.arg(1e6 / per_second as f64).arg(per_second).invoke_async::<u64>(&mut connection).await.unwrap();
            }
        };
        let (mut best, mut peer) = (Round::default(), Round::default());
        for _ in 0..ROUNDS {
            best = best.or_faster(round(&node, tasks, ours.clone()).await);
            peer = peer.or_faster(round(&node, tasks, plain.clone()).await);
        }
        let ratio = best.per_second / peer.per_second;
        print!("| {label} | {:.0} | {:.0} | {ratio:.2} ", best.per_second, peer.per_second);
        println!("| {:.0} | {:.0} |", best.server_nanos, peer.server_nanos);
    }
}
