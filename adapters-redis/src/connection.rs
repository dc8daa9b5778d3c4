//! The Redis client, set up for calls that have one deadline, and its errors made safe to print.

use std::any::Any;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::cluster::{ClusterClient, ClusterClientBuilder};
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionInfo, ErrorKind, IntoConnectionInfo, RedisError, RedisResult,
};

use crate::script::{CONFLICT, Call, Program};
use crate::{ConfigError, ServerError, ServerErrorKind};

#[derive(Clone, Debug)]
pub(crate) enum Address {
    Single(ConnectionInfo),
    Cluster(Vec<ConnectionInfo>),
}

impl Address {
    pub(crate) fn single(url: &str) -> Result<Self, ConfigError> {
        parse(url).map(Self::Single)
    }

    pub(crate) fn cluster(urls: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, ConfigError> {
        let nodes = urls.into_iter().map(|url| parse(url.as_ref())).collect::<Result<Vec<_>, _>>()?;
        ClusterClient::new(nodes.clone()).map_err(bad_url)?;
        Ok(Self::Cluster(nodes))
    }

    pub(crate) fn nodes(&self) -> &[ConnectionInfo] {
        match self {
            Self::Single(node) => std::slice::from_ref(node),
            Self::Cluster(nodes) => nodes,
        }
    }

    /// The caller enforces `timeout`. The client's own limits, which are shorter by default, are turned off.
    pub(crate) async fn connect(self, timeout: Duration) -> RedisResult<Connection> {
        match self {
            Self::Single(node) => {
                let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
                let client = Client::open(node.set_tcp_settings(tcp()))?;
                let mut connection = client.get_multiplexed_async_connection_with_config(&config).await?;
                let standalone = is_standalone(&mut connection).await?;
                Ok(Connection::Single { connection, standalone })
            }
            Self::Cluster(nodes) => {
                // The client waits for every node, twice over, so one that hangs must not use up the whole timeout.
                // Its pauses between retries start at over a second unless they are set.
                let builder = ClusterClientBuilder::new(nodes).tcp_settings(tcp()).connection_timeout(timeout / 4);
                let client = builder.min_retry_wait(10).max_retry_wait(100).build()?;
                client.get_async_connection().await.map(Connection::Cluster)
            }
        }
    }

    /// Describes the client's error without any password.
    pub(crate) fn explain(&self, error: &RedisError) -> ServerError {
        let kind = match (error.code(), error.kind(), self) {
            (Some(CONFLICT | "WRONGTYPE"), ..) => ServerErrorKind::Conflict,
            // A cluster's client gives up on a redirect only if it cannot get through to the node that is named.
            (Some("MOVED" | "ASK"), _, Self::Cluster(_))
            | (Some("CLUSTERDOWN"), ..)
            | (_, ErrorKind::Io | ErrorKind::ClusterConnectionNotFound, _) => ServerErrorKind::Unreachable,
            _ => ServerErrorKind::Rejected,
        };
        let mut detail = match (error.code(), error.detail(), self) {
            (Some("MOVED"), _, Self::Single(_)) => "it is part of a cluster, which needs `Server::cluster`".to_owned(),
            (Some("MOVED" | "ASK"), Some(place), Self::Cluster(_)) => {
                format!("slot {}", place.replacen(' ', " is on ", 1))
            }
            (Some(CONFLICT), Some(what), _) => what.to_owned(),
            _ => error.to_string(),
        };
        // A server quotes the start of a command that it does not know, and a script's error ends with its hash.
        for tail in [", with args beginning", " script: "] {
            detail.truncate(detail.find(tail).unwrap_or(detail.len()));
        }
        self.without_passwords(kind, detail)
    }

    /// The usual causes are a runtime without I/O or timers, and rustls without a crypto provider.
    pub(crate) fn explain_panic(&self, payload: &(dyn Any + Send)) -> ServerError {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        let detail = format!("the call panicked: {}", message.unwrap_or("?").trim());
        self.without_passwords(ServerErrorKind::Unreachable, detail)
    }

    fn without_passwords(&self, kind: ServerErrorKind, mut detail: String) -> ServerError {
        for password in self.nodes().iter().filter_map(|node| node.redis_settings().password()) {
            detail = detail.replace(password, "***");
        }
        ServerError::new(kind, detail)
    }
}

fn parse(url: &str) -> Result<ConnectionInfo, ConfigError> {
    url.into_connection_info().map_err(bad_url)
}

/// The error's detail may quote the URL, so only the fixed text before it is kept.
fn bad_url(error: RedisError) -> ConfigError {
    let text = error.to_string();
    let fixed = error.detail().and_then(|detail| text.strip_suffix(detail)).unwrap_or(&text);
    ConfigError::Url(fixed.trim_end_matches([':', ' ']).to_owned())
}

/// Calls for different keys share a socket, and none should wait for another's acknowledgement.
fn tcp() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

/// Whether the server itself says that it has no slots. One URL may also lead to a cluster of one node, or to a proxy
/// that spreads keys over servers, so any other answer counts as no.
async fn is_standalone(connection: &mut MultiplexedConnection) -> RedisResult<bool> {
    let answer = connection.send_packed_command(redis::cmd("CLUSTER").arg("MYID")).await?;
    Ok(answer.extract_error().is_err_and(|error| error.to_string().contains("cluster support disabled")))
}

#[derive(Clone)]
pub(crate) enum Connection {
    Single { connection: MultiplexedConnection, standalone: bool },
    Cluster(ClusterConnection),
}

impl Connection {
    /// Whether one call may touch keys of different hash slots.
    pub(crate) fn takes_many_keys(&self) -> bool {
        matches!(self, Self::Single { standalone: true, .. })
    }

    /// The client's own `Script` loads a forgotten script on every node, and so fails while any one is down. `EVAL`
    /// goes only to the key's node, which then remembers the script.
    pub(crate) async fn run(&mut self, call: &Call<'_>) -> RedisResult<Vec<u8>> {
        let program = Program::of(call.rule.kind);
        let command = |name, script: &str| {
            let mut command = Cmd::with_capacity(6 + 2 * call.asks.len(), 128 + 128 * call.asks.len());
            call.write(command.arg(name).arg(script));
            command
        };
        match self.query(command("EVALSHA", &program.hash)).await {
            Err(error) if error.code() == Some("NOSCRIPT") => self.query(command("EVAL", &program.source)).await,
            outcome => outcome,
        }
    }

    async fn query(&mut self, command: Cmd) -> RedisResult<Vec<u8>> {
        match self {
            Self::Single { connection, .. } => command.query_async(connection).await,
            Self::Cluster(connection) => command.query_async(connection).await,
        }
    }
}
