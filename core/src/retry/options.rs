//! What one operation adds to the policy. These are set on the future, where the error's type is known.

use core::time::Duration;

use super::gate::{Limited, Open};
use super::operation::Plain;
use super::rules::Rules;
use super::{Cause, Retrying};
use crate::time::nanos;
use crate::{Clock, Limiter};

/// A failed attempt that is about to be retried, as [`Retrying::on_retry`] sees it.
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Setback<'a, E> {
    pub(super) cause: &'a Cause<E>,
    pub(super) attempts: u32,
    pub(super) delay: u64,
}

impl<'a, E> Setback<'a, E> {
    /// How the attempt failed.
    pub fn cause(&self) -> &'a Cause<E> {
        self.cause
    }

    /// How many attempts have been made, this one included.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// The wait before the next attempt.
    pub fn delay(&self) -> Duration {
        Duration::from_nanos(self.delay)
    }
}

impl<'a, C: Clock, Op, Fut, E, When, After, Hook, G> Retrying<'a, C, Op, Fut, E, When, After, Hook, G> {
    /// Retries only the errors for which `when` is true. An attempt that timed out is always retried.
    #[inline]
    pub fn when<F: FnMut(&E) -> bool>(self, when: F) -> Retrying<'a, C, Op, Fut, E, F, After, Hook, G> {
        let Rules { after, hook, timeout, .. } = self.rules;
        Retrying::assemble(self.policy, self.operation, Rules { when, after, hook, timeout }, self.gate)
    }

    /// Lets an error name its own delay, as a server's Retry-After does.
    ///
    /// That delay replaces the backoff and is waited in full, with no jitter or cap. Set a
    /// [`budget`](crate::Retry::budget) to give up at once when it is too long.
    #[inline]
    pub fn retry_after<F>(self, after: F) -> Retrying<'a, C, Op, Fut, E, When, F, Hook, G>
    where
        F: FnMut(&E) -> Option<Duration>,
    {
        let Rules { when, hook, timeout, .. } = self.rules;
        Retrying::assemble(self.policy, self.operation, Rules { when, after, hook, timeout }, self.gate)
    }

    /// Calls `hook` after each failure that will be retried, before the delay.
    #[inline]
    pub fn on_retry<F: FnMut(Setback<'_, E>)>(self, hook: F) -> Retrying<'a, C, Op, Fut, E, When, After, F, G> {
        let Rules { when, after, timeout, .. } = self.rules;
        Retrying::assemble(self.policy, self.operation, Rules { when, after, hook, timeout }, self.gate)
    }
}

impl<C: Clock, F, Fut, E, When, After, Hook, G> Retrying<'_, C, Plain<F>, Fut, E, When, After, Hook, G> {
    /// Drops an attempt that has run for `limit`, and counts it as failed. Waiting for a token is not part of it.
    #[inline]
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.rules.timeout = Some(nanos(limit));
        self
    }
}

impl<'a, C: Clock, Op, Fut, E, When, After, Hook> Retrying<'a, C, Op, Fut, E, When, After, Hook, Open> {
    /// Takes a token from `limiter` before each attempt, the first included. A refusal ends the retrying.
    #[inline]
    #[allow(clippy::type_complexity, reason = "it is `Self` with one parameter changed")]
    pub fn rate_limit<'l, L: Limiter + ?Sized>(
        self,
        limiter: &'l L,
    ) -> Retrying<'a, C, Op, Fut, E, When, After, Hook, Limited<'l, L, L::Acquire<'l>, E>> {
        Retrying::assemble(self.policy, self.operation, self.rules, Limited::new(limiter))
    }
}

impl<C: Clock, Op, Fut, E, When, After, Hook, L: ?Sized, A>
    Retrying<'_, C, Op, Fut, E, When, After, Hook, Limited<'_, L, A, E>>
{
    /// Takes `cost` tokens for each attempt in place of one.
    #[inline]
    pub fn cost(mut self, cost: u64) -> Self {
        self.gate.cost = cost;
        self
    }
}
