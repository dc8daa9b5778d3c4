//! Every limiter behind one interface.

use std::fmt::Debug;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use paceline::{
    InlineWindow, Instant, KeyTable, KeyedError, KeyedLimiter, Lock, MultiLimiter, Quota, Rate, StrictWindow,
    TokenBucket, TryAcquireError,
};

use super::clock::HandClock;

/// A cost for each of two limits. A limiter with one limit ignores the second.
pub type Cost = [u64; 2];

/// A grant, with the guard of a call that has begun.
pub type Answer<'a> = Result<Option<Box<dyn Debug + 'a>>, KeyedError>;

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub line: usize,
    pub cost: Cost,
    /// Whether this is `begin`.
    pub holds: bool,
    /// For `acquire_within`.
    pub longest: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    Refund(Cost),
    Charge(Cost),
    PauseUntil(u64),
    Close,
    Drain,
    Rate(Rate),
    Burst(u64),
}

pub trait Subject {
    fn acquire(&self, request: Request) -> LocalBoxFuture<'_, Answer<'_>>;

    fn try_acquire(&self, request: Request) -> Answer<'_>;

    /// Tells whether this limiter can be changed in that way.
    fn change(&self, _change: Change) -> bool {
        false
    }

    /// The balance and the number waiting, if this limiter tells them.
    fn gauges(&self) -> Option<(Cost, usize)> {
        None
    }
}

fn plain<'a>(outcome: Result<(), impl Into<TryAcquireError>>) -> Answer<'a> {
    outcome.map(|()| None).map_err(|error| error.into().into())
}

fn guarded<'a>(outcome: Result<impl Debug + 'a, impl Into<TryAcquireError>>) -> Answer<'a> {
    outcome.map(|guard| Some(Box::new(guard) as _)).map_err(|error| error.into().into())
}

macro_rules! subject {
    ([$($generics:tt)*] $limiter:ty, $narrow:expr, $widen:expr $(, calls: $begin:ident $try_begin:ident)? $(, dials: $drain:ident)?) => {
        impl<$($generics)*> Subject for $limiter {
            fn acquire(&self, request: Request) -> LocalBoxFuture<'_, Answer<'_>> {
                let cost = $narrow(request.cost);
                match request.longest {
                    $(_ if request.holds => self.$begin(cost).map(guarded).boxed_local(),)?
                    Some(longest) => self.acquire_within(cost, Duration::from_nanos(longest)).map(plain).boxed_local(),
                    None => self.acquire(cost).map(plain).boxed_local(),
                }
            }

            fn try_acquire(&self, request: Request) -> Answer<'_> {
                $(if request.holds {
                    return guarded(self.$try_begin($narrow(request.cost)));
                })?
                plain(self.try_acquire($narrow(request.cost)))
            }

            fn change(&self, change: Change) -> bool {
                match change {
                    Change::Refund(tokens) => self.refund($narrow(tokens)),
                    Change::Charge(tokens) => self.charge($narrow(tokens)),
                    Change::PauseUntil(end) => self.pause_until(Instant::from_nanos(end)),
                    Change::Close => self.close(),
                    $(
                        Change::Drain => self.$drain(),
                        Change::Rate(rate) => self.set_rate(rate),
                        Change::Burst(burst) => self.set_burst(burst),
                    )?
                    #[allow(unreachable_patterns, reason = "a bucket takes every change")]
                    _ => return false,
                }
                true
            }

            fn gauges(&self) -> Option<(Cost, usize)> {
                Some(($widen(self.available()), self.waiting()))
            }
        }
    };
}

fn first(cost: Cost) -> u64 {
    cost[0]
}

subject!([L: Lock] TokenBucket<&HandClock, L>, first, |one| [one, 0], dials: drain);
subject!([] StrictWindow<&HandClock>, first, |one| [one, 0], calls: begin try_begin);
subject!([] InlineWindow<&HandClock, 3>, first, |one| [one, 0], calls: begin try_begin);
subject!([] MultiLimiter<&HandClock, 2>, Cost::from, Cost::from, calls: begin try_begin);

/// A key carries its own rate and burst.
pub type Key = (usize, Rate, u64);

pub fn quota(&(_, rate, burst): &Key) -> Quota {
    Quota::new(rate, burst)
}

pub struct Keyed<'a, T>(pub KeyedLimiter<T, &'a HandClock>, pub &'a [Key]);

impl<T: KeyTable<Key = Key>> Subject for Keyed<'_, T> {
    fn acquire(&self, request: Request) -> LocalBoxFuture<'_, Answer<'_>> {
        let (key, cost) = (&self.1[request.line], request.cost[0]);
        let acquire = match request.longest {
            Some(longest) => self.0.acquire_within(key, cost, Duration::from_nanos(longest)),
            None => self.0.acquire(key, cost),
        };
        acquire.map(|outcome| outcome.map(|()| None)).boxed_local()
    }

    fn try_acquire(&self, request: Request) -> Answer<'_> {
        self.0.try_acquire(&self.1[request.line], request.cost[0]).map(|()| None)
    }
}
