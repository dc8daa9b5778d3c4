use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use paceline::{Clock, DynClock, Instant};
use redis::RedisResult;

use crate::connection::{Address, Connection};
use crate::script::{Call, Reply};
use crate::{ConfigError, Runtime, ServerError, ServerErrorKind, lock};

/// A connection, made or being made. Calls share it, so that an outage does not cause a storm of attempts.
type Attempt = Arc<Shared<BoxFuture<'static, RedisResult<Connection>>>>;

/// A Redis or Valkey server, or a cluster of them, that holds quotas.
///
/// It connects when first used, and again after any fault. Clones, and all limiters made on them, share a connection.
///
/// ```
/// use std::time::Duration;
/// use paceline_redis::Server;
/// use paceline_smol::SmolClock;
///
/// let server = Server::open("redis://:secret@127.0.0.1:6379", SmolClock::new())?.timeout(Duration::from_secs(2));
/// assert!(!format!("{server:?}").contains("secret"));
/// # Ok::<(), paceline_redis::ConfigError>(())
/// ```
#[derive(Clone)]
pub struct Server {
    link: Arc<Link>,
    pub(crate) timeout: Duration,
    pub(crate) clock: DynClock,
    pub(crate) spawn: fn(BoxFuture<'static, ()>),
}

struct Link {
    address: Address,
    attempt: Mutex<Option<Attempt>>,
    /// The longest recent round trip in microseconds. It halves with each faster one.
    round_trip: AtomicU64,
}

impl Server {
    /// The server at `url`: `redis://[user:password@]host[:port][/db]`, or `unix:///path`.
    ///
    /// `rediss://` works once your own `Cargo.toml` turns on one of the `redis` crate's TLS features.
    ///
    /// # Errors
    ///
    /// If the URL is malformed. Whether the server runs is not checked.
    pub fn open(url: &str, clock: impl Runtime) -> Result<Self, ConfigError> {
        Ok(Self::new(Address::single(url)?, clock))
    }

    /// The cluster that the nodes at `urls` belong to. One that answers is enough to find the others.
    ///
    /// # Errors
    ///
    /// If there is no URL, one is malformed, or their credentials differ.
    pub fn cluster(urls: impl IntoIterator<Item: AsRef<str>>, clock: impl Runtime) -> Result<Self, ConfigError> {
        Ok(Self::new(Address::cluster(urls)?, clock))
    }

    fn new<R: Runtime>(address: Address, clock: R) -> Self {
        let link = Arc::new(Link { address, attempt: Mutex::default(), round_trip: AtomicU64::new(0) });
        Self { link, timeout: Duration::from_secs(1), clock: DynClock::new(clock), spawn: R::spawn }
    }

    /// Sets how long one call to the server may take, connecting and redirects included. The default is a second.
    ///
    /// It holds for limiters made from now on, and does not limit the wait for tokens.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub(crate) fn round_trip(&self) -> Duration {
        Duration::from_micros(self.link.round_trip.load(Relaxed))
    }

    /// Whether the connection is open, and one call on it may touch any keys.
    pub(crate) fn takes_many_keys(&self) -> bool {
        let attempt = lock(&self.link.attempt);
        matches!(attempt.as_ref().and_then(|attempt| attempt.peek()), Some(Ok(open)) if open.takes_many_keys())
    }

    /// The replies as [`Call::read`] gives them, and a time no later than the server's decision.
    pub(crate) async fn call(&self, call: &Call<'_>) -> Result<(Vec<Option<Reply>>, Instant), ServerError> {
        let mut attempt = self.attempt();
        let exchange = async {
            let was_open = attempt.peek().is_some();
            match self.exchange(&attempt, call).await {
                // The connection may have died long ago, unnoticed. If the script did run, its tokens are wasted.
                Err(error) if was_open && error.is_connection_dropped() => {
                    self.forget(&attempt);
                    attempt = self.attempt();
                    self.exchange(&attempt, call).await
                }
                outcome => outcome,
            }
        };
        // A panic here would end a task that nobody awaits, and leave behind an attempt that panics for ever.
        let error = match AssertUnwindSafe(self.clock.timeout(self.timeout, exchange)).catch_unwind().await {
            Ok(Ok(Ok((bytes, sent)))) => match call.read(&bytes) {
                Some(replies) => return Ok((replies, sent)),
                None => strange_reply(),
            },
            Ok(Ok(Err(error))) => self.link.address.explain(&error),
            Ok(Err(_)) => ServerError::new(ServerErrorKind::TimedOut, format!("waited {:?}", self.timeout)),
            Err(panic) => self.link.address.explain_panic(&*panic),
        };
        // The client keeps a connection whose peer has vanished or become a replica. A new one finds the successor.
        if error.kind() != ServerErrorKind::Conflict {
            self.forget(&attempt);
        }
        Err(error)
    }

    async fn exchange(&self, attempt: &Attempt, call: &Call<'_>) -> RedisResult<(Vec<u8>, Instant)> {
        let mut connection = Shared::clone(attempt).await?;
        let sent = self.clock.now();
        let bytes = connection.run(call).await?;
        let took = (self.clock.now() - sent).min(self.timeout).max(self.round_trip() / 2);
        self.link.round_trip.store(took.as_micros() as u64, Relaxed);
        Ok((bytes, sent))
    }

    fn attempt(&self) -> Attempt {
        let connect = || Arc::new(self.link.address.clone().connect(self.timeout).boxed().shared());
        lock(&self.link.attempt).get_or_insert_with(connect).clone()
    }

    fn forget(&self, failed: &Attempt) {
        lock(&self.link.attempt).take_if(|current| Arc::ptr_eq(current, failed));
    }
}

pub(crate) fn strange_reply() -> ServerError {
    ServerError::new(ServerErrorKind::Rejected, "the reply is not the script's")
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes: Vec<_> = self.link.address.nodes().iter().map(|node| node.addr().to_string()).collect();
        f.debug_struct("Server").field("nodes", &nodes).field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
