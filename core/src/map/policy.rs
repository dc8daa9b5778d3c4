//! The order in which a map delivers, and what it makes of a failed job.

/// How a map treats outputs of type `Out`. Sealed.
pub trait Policy<Out>: Default {
    /// Whether results come in input order.
    const ORDERED: bool;

    /// Whether the map can end before its source does.
    const ENDS_EARLY: bool = false;

    /// Whether `output` stops the map from starting jobs.
    fn is_failure(_output: &Out) -> bool {
        false
    }

    /// Whether a failure drops running jobs, and ends the stream as soon as its turn comes.
    fn cancels(&self) -> bool {
        false
    }

    /// Passes `output` on, or keeps it for the end.
    fn screen(&mut self, output: Out) -> Option<Out> {
        Some(output)
    }

    /// Whether an output is kept for the end.
    fn is_holding(&self) -> bool {
        false
    }

    /// The output that was kept for the end.
    fn last_word(&mut self) -> Option<Out> {
        None
    }
}

/// Marks a [`ParallelMap`](crate::ParallelMap) that carries on whatever its jobs return.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct CarryOn<const ORDERED: bool>;

impl<Out, const ORDERED: bool> Policy<Out> for CarryOn<ORDERED> {
    const ORDERED: bool = ORDERED;
}

/// Marks a [`ParallelMap`](crate::ParallelMap) that ends at the first `Err`.
#[derive(Debug)]
pub struct FailFast<E, const ORDERED: bool> {
    pub(super) finish_running: bool,
    error: Option<E>,
}

impl<E, const ORDERED: bool> Default for FailFast<E, ORDERED> {
    fn default() -> Self {
        Self { finish_running: false, error: None }
    }
}

impl<T, E, const ORDERED: bool> Policy<Result<T, E>> for FailFast<E, ORDERED> {
    const ORDERED: bool = ORDERED;
    const ENDS_EARLY: bool = true;

    fn is_failure(output: &Result<T, E>) -> bool {
        output.is_err()
    }

    fn cancels(&self) -> bool {
        !self.finish_running
    }

    fn screen(&mut self, output: Result<T, E>) -> Option<Result<T, E>> {
        match output {
            Err(error) => {
                self.error.get_or_insert(error);
                None
            }
            output => Some(output),
        }
    }

    fn is_holding(&self) -> bool {
        self.error.is_some()
    }

    fn last_word(&mut self) -> Option<Result<T, E>> {
        self.error.take().map(Err)
    }
}
