//! `Send`, `Sync` and `Unpin`, and their absence, for every public type of every crate.
//!
//! A type is `Send` when its parts are. What waits in a line, or holds a job in place, is not `Unpin`.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::future::{Pending, Ready, pending, ready};
use std::marker::{PhantomData, PhantomPinned};
use std::path::Path;
use std::rc::Rc;

use futures_util::stream;
use paceline::future::*;
use paceline::observe::*;
use paceline::sim::*;
use paceline::*;
use paceline_embassy::{EmbassyClock, EmbassySleep};
use paceline_redis as redis;
use paceline_smol::{SmolClock, SmolSleep};
use paceline_tokio::{TokioClock, TokioSleep};

/// Its inherent methods exist only where `T` has the trait, and then win over those of [`Lacks`].
struct Probe<T>(PhantomData<T>);

#[rustfmt::skip]
mod probing {
    use super::Probe;

    pub trait Lacks {
        fn send(&self) -> &str { "!Send" }
        fn sync(&self) -> &str { "!Sync" }
        fn unpin(&self) -> &str { "!Unpin" }
    }

    impl<T> Lacks for Probe<T> {}
    impl<T: Send> Probe<T> { pub fn send(&self) -> &str { "Send" } }
    impl<T: Sync> Probe<T> { pub fn sync(&self) -> &str { "Sync" } }
    impl<T: Unpin> Probe<T> { pub fn unpin(&self) -> &str { "Unpin" } }
}
use probing::Lacks;

/// Checks types, or after `values` the types of expressions, which are never evaluated. Where a type has parameters
/// that cannot be written, a comment gives its name.
macro_rules! are {
    ($traits:literal values: $($value:expr),+ $(,)?) => { $(are!(@ $traits, type_of(|| $value), $value);)+ };
    ($traits:literal: $($type:ty),+ $(,)?) => { $(are!(@ $traits, Probe::<$type>(PhantomData), $type);)+ };
    (@ $traits:literal, $probe:expr, $name:tt) => {
        let probe = $probe;
        assert_eq!([probe.send(), probe.sync(), probe.unpin()].join(" "), $traits, "{}", stringify!($name));
    };
}

fn type_of<T>(_: impl FnOnce() -> T) -> Probe<T> {
    Probe(PhantomData)
}

fn any<T>() -> T {
    unreachable!("only its type is used")
}

/// A part that has every trait, or only those that `T` has.
struct Part<T = ()>(T);
type Local = Part<Rc<()>>;
type Unshared = Part<Cell<()>>;
type Pinned = Part<PhantomPinned>;

impl<T> Future for Part<T> {
    type Output = Result<(), ()>;

    fn poll(self: std::pin::Pin<&mut Self>, _: &mut std::task::Context<'_>) -> std::task::Poll<Self::Output> {
        std::task::Poll::Pending
    }
}

impl<T> Clock for Part<T> {
    type Sleep = Pending<()>;

    fn now(&self) -> Instant {
        Instant::ZERO
    }

    fn sleep_until(&self, _: Instant) -> Pending<()> {
        pending()
    }
}

impl<T> Clone for Part<T> {
    fn clone(&self) -> Self {
        any()
    }
}

#[test]
fn plain_values_have_all_three() {
    are!("Send Sync Unpin": Instant, TimedOut, AcquireError, TryAcquireError, TryAcquireError<()>, Priority,
        Rate, RateError, Quota, Rule, BucketState, KeyedError, EndStream, YieldError, Limit, LimitError, Inline<2>,
        InsertErrorKind, Event, Counts, Chart, Stalled, GaveUp, redis::AcquireError,
        redis::TryAcquireError, redis::ConfigError, redis::ServerError, redis::ServerErrorKind);
}

#[test]
fn containers_follow_their_contents() {
    are!("Send Sync Unpin": Refused<u8, u8>, RetryError<u8>, Cause<u8>, Setback<u8>, InsertError<u8>,
        ReorderBuffer<u8>, InlineReorderBuffer<u8, 2>);
    are!("!Send !Sync Unpin": Refused<Local, u8>, RetryError<Local>, Cause<Local>, GaveUp<Local>, Setback<Unshared>,
        InsertError<Local>, ReorderBuffer<Local>, InlineReorderBuffer<Local, 2>);
    are!("Send !Sync Unpin": ReorderBuffer<Unshared> /* ReorderBufferIn */);
}

#[test]
fn clocks() {
    are!("Send Sync Unpin": TokioClock, SmolClock, EmbassyClock, SimClock, DynClock, QuantaClock<SmolClock>,
        SmolSleep, EmbassySleep, SimSleep, QuantaSleep<SmolClock>, Timeout<Part, SimSleep>);
    are!("Send Sync !Unpin": TokioSleep, QuantaSleep<TokioClock>, Timeout<Pinned, SimSleep>, Timeout<Part, TokioSleep>);
    are!("Send !Sync Unpin": DynSleep);
    are!("!Send !Sync Unpin": Timeout<Local, SimSleep>, QuantaClock<Local>, Sim, Spawner, Task<u8>);
}

#[test]
fn maps() {
    let ids = || 0..9;
    let inline = Inline::<2>::new();
    are!("Send Sync Unpin" values:
        ids().parallel_map(2, |_| any::<Pinned>()) /* ParallelMap */,
        ids().try_parallel_map_ordered(2, |_| any::<Pinned>()),
        ids().parallel_map(2, |_| ready(PhantomPinned)),
        ids().parallel_map(inline, |_| any::<Part>()),
        ids().parallel_map(2, ready).for_each(|_| ready(())) /* ForEach */,
        ids().try_parallel_map(2, |_| any::<Part>()).try_for_each(|_| any::<Part>()) /* TryForEach */);
    are!("Send Sync !Unpin" values:
        ids().parallel_map(inline, |_| any::<Pinned>()),
        stream::once(any::<Pinned>()).parallel_map(2, ready),
        ids().try_parallel_map(2, |_| any::<Part>()).try_for_each(|_| any::<Pinned>()),
        ids().rate_limit(any::<&TokenBucket<Part>>()) /* RateLimit */);
    are!("Send !Sync Unpin" values:
        ids().parallel_map(2, |_| any::<Unshared>()),
        ids().parallel_map(inline, |_| any::<Unshared>()));
    are!("!Send !Sync Unpin" values:
        ids().parallel_map(2, |_| any::<Local>()),
        ids().parallel_map(inline, |_| any::<Local>()),
        ids().parallel_map(2, any::<Box<dyn Fn(i32) -> Ready<()>>>()),
        any::<Option<Local>>().into_iter().parallel_map(2, |_| ready(())),
        ids().parallel_map(2, any::<fn(i32) -> Pending<Local>>()),
        ids().try_parallel_map(2, |_| any::<Part>()).try_for_each(|_| any::<Local>()));
    are!("!Send !Sync !Unpin" values: ids().rate_limit(any::<&TokenBucket<Part, LocalLock>>()));
    are!("Send Sync Unpin": KeepRunning<Part, Part>);
    are!("Send Sync !Unpin": KeepRunning<Part, Pinned>);
    are!("!Send !Sync Unpin": KeepRunning<Local, Part>);
}

#[test]
fn pools() {
    are!("Send Sync Unpin": DefaultLock, CriticalSectionLock, Pool, Pool<CriticalSectionLock>, Permit, OwnedPermit);
    are!("Send Sync !Unpin": PoolAcquire, PoolAcquireOwned, PoolIdle, PoolRun<Part>);
    are!("Send !Sync Unpin": LocalLock, Pool<LocalLock>);
    are!("Send !Sync !Unpin": PoolRun<Unshared>);
    are!("!Send !Sync Unpin": Permit<LocalLock>, OwnedPermit<LocalLock>);
    are!("!Send !Sync !Unpin": PoolAcquire<LocalLock>, PoolAcquireOwned<LocalLock>, PoolIdle<LocalLock>,
        PoolRun<Local>, PoolRun<Part, LocalLock>);
}

#[test]
fn limiters() {
    type Rules = [Rule; 2];
    are!("Send Sync Unpin": TokenBucket<Part>, StrictWindow<Part>, InlineWindow<Part, 2>, MultiLimiter<Part, 2>,
        RateLimiter<Rules, Part, CriticalSectionLock>, InFlight<Rules, Part>, WithCosts<Part, 2, fn(u64) -> [u64; 2]>,
        redis::SharedLimiter, redis::Server);
    are!("Send Sync !Unpin": AcquireTokens<BucketState, Part>, AcquireWithin<BucketState, Part>, Begin<Rules, Part>);
    are!("Send !Sync Unpin": TokenBucket<Part, LocalLock>, TokenBucket<Unshared>, redis::Acquire);
    are!("Send !Sync !Unpin": AcquireTokens<BucketState, DynClock>);
    are!("!Send !Sync Unpin": TokenBucket<Local>, InFlight<Rules, Part, LocalLock>, WithCosts<Part, 2, Local>);
    are!("!Send !Sync !Unpin": AcquireTokens<BucketState, Part, LocalLock>, AcquireWithin<BucketState, Unshared>,
        Begin<Rules, Part, LocalLock>);
}

#[test]
fn keyed_limiters() {
    are!("Send Sync Unpin": KeyedBuckets<str, Part>, InlineKeyedBuckets<u8, Part, 2>, KeyedBuckets<Unshared, Part>);
    are!("Send !Sync Unpin": InlineKeyedBuckets<u8, Part, 2, LocalLock>);
    are!("!Send !Sync Unpin": KeyedBuckets<Local, Part>, InlineKeyedBuckets<Local, Part, 2>);
    let shared = || -> &KeyedLimiter<_, _> { any::<&KeyedBuckets<u8, Part>>() };
    let local = any::<&InlineKeyedBuckets<u8, Part, 2, LocalLock>>;
    are!("Send Sync Unpin" values: shared().for_key(&1) /* ForKey */);
    are!("Send Sync !Unpin" values: shared().acquire(&1, 1) /* AcquireKeyed */);
    are!("!Send !Sync Unpin" values: local().for_key(&1));
    are!("!Send !Sync !Unpin" values: local().acquire(&1, 1));
}

#[test]
fn retries() {
    let retry = any::<&Retry<Part>>;
    are!("Send Sync Unpin": Retry<Part>);
    are!("!Send !Sync Unpin": Retry<Local>);
    are!("Send Sync Unpin" values: retry().run(any::<Part>) /* Retrying */);
    are!("Send Sync !Unpin" values:
        retry().run(any::<Pinned>),
        retry().run(any::<Part>).rate_limit(any::<&TokenBucket<Part>>()));
    are!("!Send !Sync Unpin" values: retry().run(any::<Local>), any::<&Retry<Unshared>>().run(any::<Part>));
}

#[test]
fn observers() {
    are!("Send Sync Unpin": Counters, Tracer, Timeline<Part>, TimelineRow, Watch<Part, Tracer>,
        WatchedJob<Part, (), Part, Tracer>, WatchedAcquire<Part, Part, Tracer>, WatchedLimiter<Part, Part, Tracer>);
    are!("Send Sync !Unpin": WatchedJob<Pinned, (), Part, Tracer>, WatchedAcquire<Pinned, Part, Tracer>);
    are!("Send !Sync Unpin": Counters<LocalLock>);
    are!("!Send !Sync Unpin": Timeline<Local>, Watch<Local, Tracer>, WatchedJob<Local, (), Part, Tracer>,
        WatchedAcquire<Local, Part, Tracer>, WatchedLimiter<Local, Part, Tracer>);
}

#[test]
fn spawned_jobs() {
    are!("Send Sync !Unpin" values:
        paceline_tokio::spawn(any::<Part>()),
        paceline_tokio::spawn_blocking(|| ()),
        paceline_smol::spawn(any::<Part>()),
        paceline_smol::spawn_blocking(|| ()));
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn source_under(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| source_under(&entry.unwrap().path())).collect(),
        Err(_) => std::fs::read_to_string(path).unwrap(),
    }
}

#[test]
fn every_exported_type_is_named_above() {
    let crates = ["core", "adapters-tokio", "adapters-smol", "adapters-embassy", "adapters-redis"];
    let source = String::from_iter(crates.map(|name| source_under(Path::new(&format!("../{name}/src")))));
    let after = |keyword| source.split(keyword).skip(1);
    let exported = BTreeSet::from_iter(after("pub use ").flat_map(|rest| words(rest.split(';').next().unwrap())));
    let declared = ["pub struct ", "pub enum ", "pub type "].into_iter().flat_map(after);
    let public =
        BTreeSet::from_iter(declared.filter_map(|rest| words(rest).next()).filter(|name| exported.contains(name)));
    assert!(public.contains("ParallelMap") && public.contains("SharedLimiter"));
    let named = BTreeSet::from_iter(words(include_str!("auto_traits.rs")));
    assert_eq!(Vec::from_iter(public.difference(&named)), Vec::<&&str>::new());
}
