use futures_util::future::BoxFuture;
use paceline::Clock;

/// A clock whose runtime the Redis client works on: `TokioClock` with the feature `tokio`, or `SmolClock` with `smol`.
///
/// It times sleeps and timeouts. What is granted is decided on the server's clock alone.
pub trait Runtime: Clock<Sleep: Send> + Spawn + Send + Sync + 'static {}

/// Starts a detached task. Nobody outside can name this, which seals [`Runtime`].
pub trait Spawn {
    fn spawn(task: BoxFuture<'static, ()>);
}

#[cfg(feature = "tokio")]
impl Runtime for paceline_tokio::TokioClock {}

#[cfg(feature = "tokio")]
impl Spawn for paceline_tokio::TokioClock {
    fn spawn(task: BoxFuture<'static, ()>) {
        tokio::spawn(task);
    }
}

#[cfg(feature = "smol")]
impl Runtime for paceline_smol::SmolClock {}

#[cfg(feature = "smol")]
impl Spawn for paceline_smol::SmolClock {
    fn spawn(task: BoxFuture<'static, ()>) {
        smol::spawn(task).detach();
    }
}
