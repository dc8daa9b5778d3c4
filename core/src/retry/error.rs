use core::convert::Infallible;
use core::error::Error;
use core::fmt;

/// A retried operation did not succeed. `E` is the operation's error and `R` the limiter's, if there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct RetryError<E, R = Infallible> {
    /// How the last attempt ended.
    pub cause: Cause<E>,
    /// Why no further attempt was made.
    pub reason: GaveUp<R>,
    /// How many attempts were made.
    pub attempts: u32,
}

impl<E, R> RetryError<E, R> {
    /// The last attempt's own error. It is there unless a timeout or a limiter left none.
    pub fn into_inner(self) -> Option<E> {
        match self.cause {
            Cause::Failed(error) => Some(error),
            Cause::TimedOut | Cause::NotTried => None,
        }
    }
}

impl<E: fmt::Display, R: fmt::Display> fmt::Display for RetryError<E, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.attempts == 1 { "" } else { "s" };
        write!(f, "{} (gave up after {} attempt{plural}: {})", self.cause, self.attempts, self.reason)
    }
}

/// The message includes the last error's own, so the source is that error's source.
impl<E: Error, R: fmt::Debug + fmt::Display> Error for RetryError<E, R> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.cause {
            Cause::Failed(error) => error.source(),
            Cause::TimedOut | Cause::NotTried => None,
        }
    }
}

/// How an attempt failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Cause<E> {
    /// The operation gave this error.
    Failed(E),
    /// The attempt was dropped at its [`timeout`](crate::Retrying::timeout).
    TimedOut,
    /// There was no attempt, because the limiter gave no token for the first.
    NotTried,
}

impl<E: fmt::Display> fmt::Display for Cause<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(error) => error.fmt(f),
            Self::TimedOut => f.write_str("the attempt timed out"),
            Self::NotTried => f.write_str("the operation was not tried"),
        }
    }
}

/// Why retrying stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum GaveUp<R = Infallible> {
    /// The predicate given to [`when`](crate::Retrying::when) turned the error down.
    NotRetryable,
    /// The [`retries`](crate::Retry::retries) are used up.
    OutOfRetries,
    /// The next attempt would start after the [`budget`](crate::Retry::budget), or never.
    OutOfTime,
    /// The limiter refused the next attempt's tokens.
    Refused(R),
}

impl<R: fmt::Display> fmt::Display for GaveUp<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotRetryable => f.write_str("this error is not retried"),
            Self::OutOfRetries => f.write_str("no retries are left"),
            Self::OutOfTime => f.write_str("the next would start after the time budget"),
            Self::Refused(error) => error.fmt(f),
        }
    }
}
