//! The closures that one operation may be given, and what happens without them. Other crates cannot name these.

use core::time::Duration;

use super::Setback;

pub(super) struct Rules<When, After, Hook> {
    pub when: When,
    pub after: After,
    pub hook: Hook,
    /// In nanoseconds.
    pub timeout: Option<u64>,
}

impl Rules<Unset, Unset, Unset> {
    pub const NONE: Self = Self { when: Unset, after: Unset, hook: Unset, timeout: None };
}

/// In place of a closure that was not given. Unlike a function pointer, it takes no memory and its use compiles away.
#[derive(Debug)]
pub struct Unset;

/// The closure of [`when`](super::Retrying::when).
pub trait WhenRule<E> {
    #[inline]
    fn allows(&mut self, _error: &E) -> bool {
        true
    }
}

impl<E> WhenRule<E> for Unset {}

impl<E, F: FnMut(&E) -> bool> WhenRule<E> for F {
    #[inline]
    fn allows(&mut self, error: &E) -> bool {
        self(error)
    }
}

/// The closure of [`retry_after`](super::Retrying::retry_after).
pub trait AfterRule<E> {
    #[inline]
    fn delay(&mut self, _error: &E) -> Option<Duration> {
        None
    }
}

impl<E> AfterRule<E> for Unset {}

impl<E, F: FnMut(&E) -> Option<Duration>> AfterRule<E> for F {
    #[inline]
    fn delay(&mut self, error: &E) -> Option<Duration> {
        self(error)
    }
}

/// The closure of [`on_retry`](super::Retrying::on_retry).
pub trait HookRule<E> {
    #[inline]
    fn report(&mut self, _setback: Setback<'_, E>) {}
}

impl<E> HookRule<E> for Unset {}

impl<E, F: FnMut(Setback<'_, E>)> HookRule<E> for F {
    #[inline]
    fn report(&mut self, setback: Setback<'_, E>) {
        self(setback);
    }
}
