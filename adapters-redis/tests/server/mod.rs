//! Real servers that belong to one test. `REDIS_SERVER` names the program, which is `redis-server` by default.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use redis::FromRedisValue;
use tempfile::TempDir;

pub fn program() -> Command {
    Command::new(std::env::var_os("REDIS_SERVER").unwrap_or("redis-server".into()))
}

/// Waits for something that is sure to happen. The limit only turns a hang into a failure.
#[track_caller]
pub fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A port below those that the system hands out, so that it stays free while its server is down.
fn free_port() -> u16 {
    let ports = std::iter::repeat_with(|| fastrand::u16(10_000..32_000));
    ports.take(1000).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).expect("a free port")
}

/// A server on loopback, which ends when this is dropped.
pub struct Node {
    pub port: u16,
    options: String,
    folder: TempDir,
    process: Option<Child>,
}

impl Node {
    pub fn start() -> Self {
        Self::with("")
    }

    pub fn with(options: &str) -> Self {
        Self::first_to_start(|| options.to_owned())
    }

    /// Another test may take a port between its being found and used.
    fn first_to_start(options: impl Fn() -> String) -> Self {
        let attempt = |_| {
            let mut node =
                Self { port: free_port(), options: options(), folder: TempDir::new().unwrap(), process: None };
            node.launch().then_some(node)
        };
        (0..5).find_map(attempt).expect("the server starts")
    }

    fn launch(&mut self) -> bool {
        let log = self.folder.path().join("log");
        std::fs::write(&log, "").unwrap();
        let mut command = program();
        command.args(["--bind", "127.0.0.1", "--port", &self.port.to_string(), "--save", "", "--logfile", "log"]);
        command.args(self.options.split_whitespace()).current_dir(self.folder.path()).stdout(Stdio::null());
        let process = self.process.insert(command.spawn().expect("redis-server is installed, or REDIS_SERVER is set"));
        let ready = || std::fs::read_to_string(&log).unwrap().contains("Ready to accept connections");
        eventually("the server is ready or has ended", || ready() || process.try_wait().unwrap().is_some());
        ready()
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn restart(&mut self) {
        self.kill();
        assert!(self.launch(), "the server starts again");
    }

    /// `STOP` hangs the server with its sockets open, and `CONT` ends that.
    pub fn signal(&self, name: &str) {
        let line = format!("kill -{name} {}", self.process.as_ref().unwrap().id());
        assert!(Command::new("sh").args(["-c", &line]).status().unwrap().success());
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn connect(&self) -> redis::Connection {
        redis::Client::open(self.url()).unwrap().get_connection().unwrap()
    }

    #[track_caller]
    pub fn query<T: FromRedisValue>(&self, line: &str) -> T {
        redis::Cmd::new().arg(line.split(' ').collect::<Vec<_>>()).query(&mut self.connect()).unwrap()
    }

    #[track_caller]
    pub fn order(&self, line: &str) {
        self.query(line)
    }

    /// How often `command` has been called.
    pub fn calls(&self, command: &str) -> u64 {
        let stats: String = self.query("INFO commandstats");
        let after = stats.split_once(&format!("cmdstat_{command}:calls=")).map_or("0,", |(_, after)| after);
        after.split_once(',').unwrap().0.parse().unwrap()
    }

    fn cluster_node() -> Self {
        Self::first_to_start(|| {
            format!("--cluster-enabled yes --cluster-require-full-coverage no --cluster-port {}", free_port())
        })
    }

    fn has_every_slot_covered(&self) -> bool {
        let info: String = self.query("CLUSTER INFO");
        info.contains("cluster_state:ok") && info.contains("cluster_slots_ok:16384")
    }

    /// A node that holds every slot, and so works as a single server does for calls that touch one.
    pub fn cluster_of_one() -> Self {
        let node = Self::cluster_node();
        node.order("CLUSTER ADDSLOTSRANGE 0 16383");
        eventually("the cluster has formed", || node.has_every_slot_covered());
        node
    }

    fn meet(&self, other: &Self) {
        self.order(&format!("CLUSTER MEET 127.0.0.1 {} {}", other.port, other.options.rsplit(' ').next().unwrap()));
    }

    /// A new node of this one's cluster, which has copied it and follows it.
    pub fn replica(&self) -> Self {
        let (replica, id) = (Self::cluster_node(), self.query::<String>("CLUSTER MYID"));
        self.order("CONFIG SET repl-diskless-sync-delay 0");
        replica.meet(self);
        eventually("the replica has joined", || replica.has_every_slot_covered());
        replica.order(&format!("CLUSTER REPLICATE {id}"));
        eventually("the replica follows", || replica.query::<String>("INFO replication").contains("link_status:up"));
        replica
    }

    /// Three nodes that share the slots evenly. The others carry on while one is down.
    pub fn cluster() -> [Self; 3] {
        let nodes = [(); 3].map(|()| Self::cluster_node());
        for (index, node) in nodes.iter().enumerate() {
            node.order(&format!("CLUSTER ADDSLOTSRANGE {} {}", index * 16_384 / 3, (index + 1) * 16_384 / 3 - 1));
            node.order(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
        }
        for (node, next) in nodes.iter().zip(nodes.iter().cycle().skip(1)) {
            node.meet(next);
        }
        eventually("the cluster has formed", || nodes.iter().all(Self::has_every_slot_covered));
        nodes
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
    }
}
