//! The feature gives every error and value a `defmt::Format`. Compiling is the test: a host has no logger to link.

#![cfg(feature = "defmt")]

use paceline::observe::{Counts, Event};
use paceline::*;
use paceline_embassy::EmbassyClock;

macro_rules! assert_format {
    ($($type:ty),* $(,)?) => {
        const fn is_format<T: defmt::Format>() {}
        const _: () = { $(is_format::<$type>();)* };
    };
}

assert_format! {
    AcquireError, TryAcquireError, TryAcquireError<()>, KeyedError, Refused<u8, AcquireError>, TimedOut,
    InsertError<u8>, InsertErrorKind, LimitError, RateError,
    RetryError<u8>, RetryError<u8, AcquireError>, Cause<u8>, GaveUp,
    Instant, Rate, Quota, BucketState, Priority, Inline<8>, Limit, Event, Counts, EmbassyClock,
}
