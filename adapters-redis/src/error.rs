use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use paceline::{Rate, RateError};

use crate::limiter::LONGEST_KEY;

/// Why [`acquire`](crate::SharedLimiter::acquire) granted nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AcquireError {
    /// The request can never fit: it is for more than the bucket's burst or the window's tokens.
    TooLarge {
        /// The cost that was asked for.
        asked: u64,
        /// The most that one request may ask for.
        most: u64,
    },
    /// The limiter is closed.
    Closed,
    /// The limiter's name and key come to this many bytes on the server, which is more than 4,096.
    KeyTooLong(usize),
    /// The server gave no decision. A later request tries it afresh.
    Server(ServerError),
}

impl From<ServerError> for AcquireError {
    fn from(error: ServerError) -> Self {
        Self::Server(error)
    }
}

impl fmt::Display for AcquireError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::TooLarge { asked, most } => paceline::AcquireError::TooLarge { asked, most }.fmt(f),
            Self::Closed => paceline::AcquireError::Closed.fmt(f),
            Self::KeyTooLong(bytes) => {
                write!(f, "a quota's key of {bytes} bytes is longer than {LONGEST_KEY}: use a hash of it")
            }
            Self::Server(ref error) => error.fmt(f),
        }
    }
}

impl Error for AcquireError {}

/// Why [`try_acquire`](crate::SharedLimiter::try_acquire) granted nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TryAcquireError {
    /// There is too little free, or others are ahead in line. The same request can succeed after this wait.
    NotYet(Duration),
    /// Waiting for tokens would not help: [`acquire`](crate::SharedLimiter::acquire) fails in the same way.
    Failed(AcquireError),
}

impl From<AcquireError> for TryAcquireError {
    fn from(error: AcquireError) -> Self {
        Self::Failed(error)
    }
}

impl fmt::Display for TryAcquireError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotYet(wait) => paceline::TryAcquireError::NotYet(*wait).fmt(f),
            Self::Failed(error) => error.fmt(f),
        }
    }
}

impl Error for TryAcquireError {}

/// The server gave no decision. Neither `Display` nor `Debug` shows a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerError {
    kind: ServerErrorKind,
    // Text and not the client's error, which may quote the password.
    detail: Arc<str>,
}

/// What kept the server from deciding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerErrorKind {
    /// There is no connection, and none could be made.
    Unreachable,
    /// No reply came within the [`timeout`](crate::Server::timeout).
    TimedOut,
    /// The server answered with an error: a wrong password, no memory left, a replica that takes no writes.
    Rejected,
    /// The key holds something else: another kind of limiter, a later format, or another program's data.
    Conflict,
}

impl ServerError {
    pub(crate) fn new(kind: ServerErrorKind, detail: impl Into<Arc<str>>) -> Self {
        Self { kind, detail: detail.into() }
    }

    /// What went wrong.
    pub fn kind(&self) -> ServerErrorKind {
        self.kind
    }
}

impl fmt::Display for ServerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, advice) = match self.kind {
            ServerErrorKind::Unreachable => ("cannot be reached", "check its URL and that it runs"),
            ServerErrorKind::TimedOut => ("did not answer", "check its health, or raise the timeout"),
            ServerErrorKind::Rejected => ("rejected the call", "check its credentials, role and memory"),
            ServerErrorKind::Conflict => ("holds something else under this key", "give the limiter another name"),
        };
        write!(f, "the quota server {what} ({}): {advice}", self.detail)
    }
}

impl Error for ServerError {}

/// Why a [`Server`](crate::Server) or a [`SharedLimiter`](crate::SharedLimiter) cannot be built.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConfigError {
    /// A URL cannot be used, for this reason. The URL is left out, as it may hold a password.
    Url(String),
    /// A local limiter would refuse these values too.
    Rate(RateError),
    /// The server's arithmetic would round for this bucket.
    InexactBucket {
        /// The rate that was asked for.
        rate: Rate,
        /// The burst that was asked for.
        burst: u64,
    },
    /// The server's arithmetic would round for this window.
    InexactWindow(Rate),
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(why) => write!(f, "bad server URL ({why}): write it as redis://[user:password@]host[:port]"),
            Self::Rate(error) => error.fmt(f),
            Self::InexactBucket { rate, burst } => write!(
                f,
                "the server cannot count {rate} with a burst of {burst} exactly: lower the burst, or round the rate"
            ),
            Self::InexactWindow(rate) => {
                write!(f, "the server cannot count a window of {rate} exactly: stay within 2^51 tokens and 71 years")
            }
        }
    }
}

impl Error for ConfigError {}
