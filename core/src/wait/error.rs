use core::fmt;
use core::time::Duration;

/// Why waiting for slots or tokens cannot help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum AcquireError {
    /// The request can never fit: it is for more than the pool's limit or the limiter's burst.
    TooLarge {
        /// The weight or cost that was asked for.
        asked: u64,
        /// The most that one request may ask for.
        most: u64,
    },
    /// The pool or limiter is closed.
    Closed,
}

impl fmt::Display for AcquireError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge { asked, most } => {
                write!(f, "a request for {asked} can never fit in {most}: ask for less, or raise the limit or burst")
            }
            Self::Closed => f.write_str("the pool or limiter is closed and grants nothing more"),
        }
    }
}

impl core::error::Error for AcquireError {}

/// Why slots or tokens were not granted at once.
///
/// A limiter says how long to wait. A pool cannot know, so its error is `TryAcquireError<()>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum TryAcquireError<Wait = Duration> {
    /// There is too little free, or others are ahead in line. The same request can succeed after this wait.
    NotYet(Wait),
    /// The request can never fit: it is for more than the pool's limit or the limiter's burst.
    TooLarge {
        /// The weight or cost that was asked for.
        asked: u64,
        /// The most that one request may ask for.
        most: u64,
    },
    /// The pool or limiter is closed.
    Closed,
}

impl<Wait> From<AcquireError> for TryAcquireError<Wait> {
    fn from(error: AcquireError) -> Self {
        match error {
            AcquireError::TooLarge { asked, most } => Self::TooLarge { asked, most },
            AcquireError::Closed => Self::Closed,
        }
    }
}

impl<Wait> TryAcquireError<Wait> {
    /// The wait if waiting helps, and otherwise why it cannot.
    pub(crate) fn wait(&self) -> Result<&Wait, AcquireError> {
        match *self {
            Self::NotYet(ref wait) => Ok(wait),
            Self::TooLarge { asked, most } => Err(AcquireError::TooLarge { asked, most }),
            Self::Closed => Err(AcquireError::Closed),
        }
    }
}

impl fmt::Display for TryAcquireError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.wait() {
            Ok(wait) => write!(f, "the rate limit is reached: try again in {wait:?}"),
            Err(error) => error.fmt(f),
        }
    }
}

impl fmt::Display for TryAcquireError<()> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.wait() {
            Ok(()) => f.write_str("the pool is full or paused, or others are ahead in line: try again later"),
            Err(error) => error.fmt(f),
        }
    }
}

impl<Wait: fmt::Debug> core::error::Error for TryAcquireError<Wait> where Self: fmt::Display {}
