//! The trait that every limiter meets, and what a stream does when one refuses.

use core::fmt;

/// Something that tokens can be taken from. `rate_limit` and retry take any limiter.
///
/// ```
/// use core::future::{Ready, ready};
/// use paceline::{Limiter, YieldError};
///
/// struct Offline;
///
/// impl Limiter for Offline {
///     type Error = &'static str;
///     type OnRefusal = YieldError;
///     type Acquire<'a> = Ready<Result<(), Self::Error>>;
///
///     fn acquire(&self, _cost: u64) -> Self::Acquire<'_> {
///         ready(Err("the quota server is down"))
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    note = "pass a bucket or a window, or `for_key(..)` of keyed buckets; for a `Pool`, call `pool.run(..)` in the job"
)]
pub trait Limiter {
    /// Why tokens were refused.
    type Error;

    /// What `rate_limit` does with a refusal: [`YieldError`], or [`EndStream`] for a limiter that refuses a single
    /// token only once its owner has closed it.
    type OnRefusal: OnRefusal;

    /// The future of [`acquire`](Self::acquire). Dropping it gives up the wait.
    type Acquire<'a>: Future<Output = Result<(), Self::Error>>
    where
        Self: 'a;

    /// Waits until `cost` tokens are free, and takes them.
    fn acquire(&self, cost: u64) -> Self::Acquire<'_>;
}

macro_rules! limiter_behind {
    ($pointer:ty) => {
        impl<L: Limiter + ?Sized> Limiter for $pointer {
            type Error = L::Error;
            type OnRefusal = L::OnRefusal;
            type Acquire<'a>
                = L::Acquire<'a>
            where
                Self: 'a;

            fn acquire(&self, cost: u64) -> Self::Acquire<'_> {
                L::acquire(self, cost)
            }
        }
    };
}

limiter_behind!(&L);
#[cfg(feature = "alloc")]
limiter_behind!(alloc::rc::Rc<L>);
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
limiter_behind!(alloc::sync::Arc<L>);

/// What `rate_limit` does with a refusal: [`EndStream`] or [`YieldError`].
pub trait OnRefusal {
    /// What the stream yields for an item `T`, from a limiter whose error is `E`.
    type Item<T, E>;

    /// The stream's next item, or the refusal that ends the stream.
    fn deliver<T, E>(outcome: Result<T, Refused<T, E>>) -> Result<Self::Item<T, E>, Refused<T, E>>;
}

/// Items pass as they are, and closing the limiter ends the stream.
#[derive(Debug)]
pub enum EndStream {}

impl OnRefusal for EndStream {
    type Item<T, E> = T;

    fn deliver<T, E>(outcome: Result<T, Refused<T, E>>) -> Result<T, Refused<T, E>> {
        outcome
    }
}

/// Each item comes as a `Result`, whose error holds the item, and the stream carries on.
#[derive(Debug)]
pub enum YieldError {}

impl OnRefusal for YieldError {
    type Item<T, E> = Result<T, Refused<T, E>>;

    fn deliver<T, E>(outcome: Self::Item<T, E>) -> Result<Self::Item<T, E>, Refused<T, E>> {
        Ok(outcome)
    }
}

/// An item that got no tokens, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Refused<T, E> {
    /// The item, untouched.
    pub item: T,
    /// The limiter's error.
    pub error: E,
}

impl<T, E: fmt::Display> fmt::Display for Refused<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<T: fmt::Debug, E: core::error::Error> core::error::Error for Refused<T, E> {
    fn source(&self) -> Option<&(dyn core::error::Error + 'static)> {
        self.error.source()
    }
}
