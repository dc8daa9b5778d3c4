//! The two shapes of operation behind one interface. Other crates cannot name these.

/// Makes attempts of type `Fut`, and reads their outputs.
pub trait Operation<Fut: Future, E> {
    type Value;

    /// The next attempt, unless the last one never finished and took what it needs with it.
    fn start(&mut self) -> Option<Fut>;

    fn finish(&mut self, output: Fut::Output) -> Result<Self::Value, E>;
}

/// The operation of [`Retry::run`](crate::Retry::run).
#[derive(Debug)]
pub struct Plain<F>(pub(super) F);

impl<F: FnMut() -> Fut, Fut: Future<Output = Result<T, E>>, T, E> Operation<Fut, E> for Plain<F> {
    type Value = T;

    #[inline]
    fn start(&mut self) -> Option<Fut> {
        Some((self.0)())
    }

    #[inline]
    fn finish(&mut self, output: Result<T, E>) -> Result<T, E> {
        output
    }
}

/// The operation of [`Retry::run_with`](crate::Retry::run_with).
///
/// The state goes by value because the future of a lending `AsyncFnMut` cannot be named, and the compiler cannot
/// prove a future that holds one to be `Send`.
#[derive(Debug)]
pub struct Stateful<F, S> {
    call: F,
    state: Option<S>,
}

impl<F, S> Stateful<F, S> {
    #[inline]
    pub(super) fn new(call: F, state: S) -> Self {
        Self { call, state: Some(state) }
    }
}

impl<F: FnMut(S) -> Fut, Fut: Future<Output = (Result<T, E>, S)>, S, T, E> Operation<Fut, E> for Stateful<F, S> {
    type Value = T;

    #[inline]
    fn start(&mut self) -> Option<Fut> {
        self.state.take().map(&mut self.call)
    }

    #[inline]
    fn finish(&mut self, (result, state): Fut::Output) -> Result<T, E> {
        self.state = Some(state);
        result
    }
}
