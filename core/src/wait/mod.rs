//! Waiting in line: the lock, the wait list and the errors that the pool and the limiters share.

mod error;
#[allow(unsafe_code)]
mod list;
mod lock;
#[allow(unsafe_code)]
mod locked;
#[allow(unsafe_code)]
mod queue;

pub use error::{AcquireError, TryAcquireError};
pub(crate) use list::{WaitList, Waiter};
pub use lock::{CriticalSectionLock, DefaultLock, LocalLock, Lock};
pub(crate) use locked::Locked;
pub(crate) use queue::{Place, Queue};
