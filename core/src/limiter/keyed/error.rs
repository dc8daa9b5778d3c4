use core::fmt;

use crate::TryAcquireError;

/// Why a key got no tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum KeyedError {
    /// The key's own bucket refused.
    Bucket(TryAcquireError),
    /// The key is new, and the most keys allowed are all in use. Known keys are not affected.
    TooManyKeys {
        /// The cap on keys.
        max_keys: usize,
    },
}

impl From<TryAcquireError> for KeyedError {
    fn from(error: TryAcquireError) -> Self {
        Self::Bucket(error)
    }
}

impl fmt::Display for KeyedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bucket(error) => error.fmt(f),
            Self::TooManyKeys { max_keys } => {
                write!(f, "all {max_keys} keys are in use: try again when one is idle, or allow more keys")
            }
        }
    }
}

impl core::error::Error for KeyedError {}
