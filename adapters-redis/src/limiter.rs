use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_channel::oneshot;
use futures_util::future::BoxFuture;
use paceline::{Clock, Limiter, Rate, YieldError};

use crate::instance::{Instance, Key, runtime_gone};
use crate::line::{Decision, Mode, Request};
use crate::rule::Rule;
use crate::{AcquireError, ConfigError, Server, TryAcquireError};

/// A client may choose the key, and a huge one would hold up the calls of all others on the connection.
pub(crate) const LONGEST_KEY: usize = 4096;

/// A token bucket or a strict window that every process with the same server and name draws on.
///
/// Requests in one process are served first come, first served, and share calls to the server. Processes take turns.
/// Clones share one line, so make the limiter once and clone it.
///
/// ```no_run
/// use futures_util::{StreamExt, stream};
/// use paceline::{Rate, prelude::*};
/// use paceline_redis::{Server, SharedLimiter};
/// use paceline_tokio::TokioClock;
///
/// # async fn fetch(id: u32) {}
/// # async fn run() -> Result<(), Box<dyn std::error::Error>> {
/// let server = Server::open("redis://127.0.0.1", TokioClock::new())?;
/// let quota = SharedLimiter::window(Rate::per_minute(600), &server, "provider");
/// let fetched = stream::iter(0..1000).rate_limit(&quota).parallel_map(10, async |id| match id {
///     Ok(id) => fetch(id).await,
///     Err(refused) => eprintln!("skipped {}: {refused}", refused.item),
/// });
/// assert_eq!(fetched.count().await, 1000);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct SharedLimiter {
    instance: Arc<Instance>,
    key: Key,
}

impl SharedLimiter {
    /// A token bucket called `name`, which holds up to `burst` tokens and starts full.
    ///
    /// # Panics
    ///
    /// Where [`try_bucket`](Self::try_bucket) returns an error.
    #[track_caller]
    pub fn bucket(rate: Rate, burst: u64, server: &Server, name: &str) -> Self {
        built(Self::try_bucket(rate, burst, server, name))
    }

    /// As [`bucket`](Self::bucket), for values that come from configuration.
    ///
    /// # Errors
    ///
    /// If `burst` is 0, or the server cannot count the bucket exactly. With the rate as `n` tokens in `d` microseconds,
    /// in lowest terms, `n` and `burst x d` must be at most 2^51.
    pub fn try_bucket(rate: Rate, burst: u64, server: &Server, name: &str) -> Result<Self, ConfigError> {
        Ok(Self::new(Rule::bucket(rate, burst)?, server, name))
    }

    /// A strict window called `name`: no span of the rate's period holds more than the rate's tokens.
    ///
    /// # Panics
    ///
    /// Where [`try_window`](Self::try_window) returns an error.
    #[track_caller]
    pub fn window(rate: Rate, server: &Server, name: &str) -> Self {
        built(Self::try_window(rate, server, name))
    }

    /// As [`window`](Self::window), for a rate that comes from configuration.
    ///
    /// # Errors
    ///
    /// If the rate has more than 2^51 tokens, or a period of more than 2^51 microseconds (71 years).
    pub fn try_window(rate: Rate, server: &Server, name: &str) -> Result<Self, ConfigError> {
        Ok(Self::new(Rule::window(rate)?, server, name))
    }

    fn new(rule: Rule, server: &Server, name: &str) -> Self {
        Self { instance: Arc::new(Instance::new(rule, server.clone())), key: nested(b"paceline", name.as_bytes()) }
    }

    /// The limiter of one client, host or tenant: the same rate, counted apart for each `key`.
    ///
    /// Any bytes make a key. This is cheap, and an idle key takes no memory here or, once refilled, on the server.
    ///
    /// ```no_run
    /// # async fn run(logins: paceline_redis::SharedLimiter, user: &str) {
    /// if let Err(refusal) = logins.for_key(user).try_acquire(1).await {
    ///     println!("{refusal}");
    /// }
    /// # }
    /// ```
    #[must_use]
    pub fn for_key(&self, key: impl AsRef<[u8]>) -> Self {
        Self { instance: self.instance.clone(), key: nested(&self.key, key.as_ref()) }
    }

    /// Waits until `cost` tokens are free, and takes them. Its place in line is taken on the first poll.
    ///
    /// # Errors
    ///
    /// If `cost` can never fit, the limiter is closed, the key is too long, or a call to the server fails.
    pub fn acquire(&self, cost: u64) -> Acquire<'_> {
        Acquire(Box::pin(async move { self.request(cost, Mode::Wait).await.map(drop) }))
    }

    /// Takes `cost` tokens if they are free and nobody waits for them. It waits only for the server's answer.
    ///
    /// Dropping the future takes nothing, or gives back what was on its way.
    ///
    /// # Errors
    ///
    /// [`TryAcquireError::NotYet`] if it would have to wait, and otherwise as [`acquire`](Self::acquire).
    pub async fn try_acquire(&self, cost: u64) -> Result<(), TryAcquireError> {
        self.request(cost, Mode::Try).await?.map_or(Ok(()), |wait| Err(TryAcquireError::NotYet(wait)))
    }

    /// Refuses every waiter and every later request, for all clones and keys. Other processes carry on.
    pub fn close(&self) {
        self.instance.close();
    }

    /// Whether the limiter is closed.
    pub fn is_closed(&self) -> bool {
        self.instance.is_closed()
    }

    /// Returns the wait that a try was told, or `None` with the tokens taken.
    async fn request(&self, cost: u64, mode: Mode) -> Result<Option<Duration>, AcquireError> {
        let most = self.instance.rule.most;
        match cost {
            _ if self.is_closed() => return Err(AcquireError::Closed),
            _ if self.key.len() > LONGEST_KEY => return Err(AcquireError::KeyTooLong(self.key.len())),
            _ if cost > most => return Err(AcquireError::TooLarge { asked: cost, most }),
            0 => return Ok(None),
            _ => {}
        }
        let (ticket, mut misses) = (self.instance.next_serial(), 0);
        loop {
            let (answer, answered) = oneshot::channel();
            let place = Place { limiter: self, ticket };
            self.instance.join(&self.key, ticket, mode, Request { cost, misses, answer });
            let answer = answered.await;
            // Whoever answers has taken the request out of the line.
            std::mem::forget(place);
            match answer.unwrap_or_else(|_| Err(runtime_gone()))? {
                Decision::NotYet(wait) => return Ok(Some(wait)),
                Decision::Granted(grant) => {
                    if grant.collect(cost, self.instance.server.clock.now()) {
                        return Ok(None);
                    }
                }
            }
            misses = misses.saturating_add(1);
        }
    }
}

#[track_caller]
fn built(limiter: Result<SharedLimiter, ConfigError>) -> SharedLimiter {
    match limiter {
        Ok(limiter) => limiter,
        Err(error) => panic!("{error}"),
    }
}

/// The length goes first, so that no name and key can spell another pair.
fn nested(parent: &[u8], part: &[u8]) -> Key {
    [parent, format!(":{}:", part.len()).as_bytes(), part].concat().into()
}

/// Takes a cancelled request out of its line.
struct Place<'a> {
    limiter: &'a SharedLimiter,
    ticket: u64,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.limiter.instance.leave(&self.limiter.key, self.ticket);
    }
}

impl Limiter for SharedLimiter {
    type Error = AcquireError;
    type OnRefusal = YieldError;
    type Acquire<'a> = Acquire<'a>;

    fn acquire(&self, cost: u64) -> Acquire<'_> {
        Self::acquire(self, cost)
    }
}

impl fmt::Debug for SharedLimiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The key is left out, as it may be a client's secret.
        f.debug_struct("SharedLimiter")
            .field("rule", &self.instance.rule)
            .field("server", &self.instance.server)
            .field("active_keys", &self.instance.active_keys())
            .finish_non_exhaustive()
    }
}

/// The future of [`SharedLimiter::acquire`].
///
/// Dropping it gives up its place. Tokens already on their way go to the next in line, or back to the server.
#[must_use = "futures do nothing unless awaited"]
pub struct Acquire<'a>(BoxFuture<'a, Result<(), AcquireError>>);

impl Future for Acquire<'_> {
    type Output = Result<(), AcquireError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.as_mut().poll(cx)
    }
}

impl fmt::Debug for Acquire<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Acquire").finish_non_exhaustive()
    }
}
