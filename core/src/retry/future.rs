//! The retry loop, as a state machine: delay, token, attempt, and round again.

use core::fmt;
use core::marker::PhantomData;
use core::pin::Pin;
use core::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::backoff::Delays;
use super::gate::{Gate, Open};
use super::operation::Operation;
use super::options::Setback;
use super::rules::{AfterRule, HookRule, Rules, Unset, WhenRule};
use super::{Cause, GaveUp, Retry, RetryError};
use crate::time::nanos;
use crate::{Clock, Instant};

pin_project! {
    /// The future of [`Retry::run`] and [`Retry::run_with`]. Dropping it drops the attempt or wait in progress.
    ///
    /// It yields to the executor between attempts, even if the delay is zero.
    #[must_use = "futures do nothing unless awaited"]
    #[project = Parts]
    pub struct Retrying<
        'a,
        C: Clock,
        Op,
        Fut,
        E,
        When = Unset,
        After = Unset,
        Hook = Unset,
        G = Open,
    > {
        pub(super) policy: &'a Retry<C>,
        pub(super) rules: Rules<When, After, Hook>,
        phase: Phase,
        attempts: u32,
        // The latest start of an attempt.
        deadline: Instant,
        // Made on the first failure, so that success pays for no seed.
        delays: Option<Delays>,
        #[pin]
        attempt: Option<Fut>,
        // Ends the phase: the delay, the budget while waiting for a token, or the attempt's timeout.
        #[pin]
        timer: Option<C::Sleep>,
        #[pin]
        pub(super) gate: G,
        pub(super) operation: Op,
        error: PhantomData<fn() -> E>,
    }
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    Fresh,
    Delay,
    Token,
    Attempt,
    Done,
}

impl<'a, C: Clock, Op, Fut, E> Retrying<'a, C, Op, Fut, E> {
    #[inline]
    pub(super) fn new(policy: &'a Retry<C>, operation: Op) -> Self {
        Self::assemble(policy, operation, Rules::NONE, Open)
    }
}

impl<'a, C: Clock, Op, Fut, E, When, After, Hook, G> Retrying<'a, C, Op, Fut, E, When, After, Hook, G> {
    #[inline]
    pub(super) fn assemble(policy: &'a Retry<C>, operation: Op, rules: Rules<When, After, Hook>, gate: G) -> Self {
        Self {
            policy,
            rules,
            phase: Phase::Fresh,
            attempts: 0,
            deadline: Instant::NEVER,
            delays: None,
            attempt: None,
            timer: None,
            gate,
            operation,
            error: PhantomData,
        }
    }
}

impl<C: Clock, Op, Fut, E, When, After, Hook, G> Future for Retrying<'_, C, Op, Fut, E, When, After, Hook, G>
where
    Op: Operation<Fut, E>,
    Fut: Future,
    When: WhenRule<E>,
    After: AfterRule<E>,
    Hook: HookRule<E>,
    G: Gate<E>,
{
    type Output = Result<Op::Value, RetryError<E, G::Refusal>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        match this.phase {
            Phase::Fresh => {
                if let Some(budget) = this.policy.budget {
                    *this.deadline = from_now(&this.policy.clock, budget);
                }
                *this.phase = Phase::Token;
            }
            Phase::Delay => {
                if this.timer.is_some() {
                    ready!(this.poll_timer(cx));
                }
                *this.phase = Phase::Token;
            }
            Phase::Token | Phase::Attempt | Phase::Done => {}
        }
        if let Phase::Token = this.phase {
            if let Err(reason) = ready!(this.poll_token(cx)) {
                let cause = this.gate.as_mut().abandon();
                return this.give_up(cause, reason);
            }
            this.start_attempt();
        }
        match ready!(this.poll_attempt(cx)) {
            Ok(value) => {
                *this.phase = Phase::Done;
                Poll::Ready(Ok(value))
            }
            Err(cause) => match this.plan_retry(&cause) {
                Ok(delay) => {
                    this.gate.as_mut().keep(cause);
                    this.start_delay(delay, cx);
                    Poll::Pending
                }
                Err(reason) => this.give_up(cause, reason),
            },
        }
    }
}

impl<C: Clock, Op, Fut, E, When, After, Hook, G> Parts<'_, '_, C, Op, Fut, E, When, After, Hook, G>
where
    Op: Operation<Fut, E>,
    Fut: Future,
    When: WhenRule<E>,
    After: AfterRule<E>,
    Hook: HookRule<E>,
    G: Gate<E>,
{
    #[inline]
    fn poll_token(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), GaveUp<G::Refusal>>> {
        if let Poll::Ready(answer) = self.gate.as_mut().poll_pass(cx) {
            self.timer.set(None);
            return Poll::Ready(answer.map_err(GaveUp::Refused));
        }
        if self.timer.is_none() && *self.deadline != Instant::NEVER {
            self.set_timer(*self.deadline);
        }
        self.poll_timer(cx).map(|()| Err(GaveUp::OutOfTime))
    }

    #[inline]
    fn start_attempt(&mut self) {
        if let Some(timeout) = self.rules.timeout {
            self.set_timer(from_now(&self.policy.clock, timeout));
        }
        *self.attempts = self.attempts.saturating_add(1);
        *self.phase = Phase::Attempt;
        self.attempt.set(self.operation.start());
    }

    #[inline]
    fn poll_attempt(&mut self, cx: &mut Context<'_>) -> Poll<Result<Op::Value, Cause<E>>> {
        let outcome = match self.attempt.as_mut().as_pin_mut().map_or(Poll::Pending, |attempt| attempt.poll(cx)) {
            Poll::Ready(output) => {
                self.timer.set(None);
                self.operation.finish(output).map_err(Cause::Failed)
            }
            Poll::Pending => {
                ready!(self.poll_timer(cx));
                Err(Cause::TimedOut)
            }
        };
        self.attempt.set(None);
        Poll::Ready(outcome)
    }

    /// When to try again, which is at once if `None`.
    fn plan_retry(&mut self, cause: &Cause<E>) -> Result<Option<Instant>, GaveUp<G::Refusal>> {
        let error = if let Cause::Failed(error) = cause { Some(error) } else { None };
        if error.is_some_and(|error| !self.rules.when.allows(error)) {
            return Err(GaveUp::NotRetryable);
        }
        let policy = *self.policy;
        if !policy.allows_more_than(*self.attempts) {
            return Err(GaveUp::OutOfRetries);
        }
        let delays = self.delays.get_or_insert_with(|| policy.backoff.start(|| policy.jitter_seed()));
        let backoff = policy.backoff.next(delays);
        let delay = error.and_then(|error| self.rules.after.delay(error)).map_or(backoff, nanos);
        let start = (delay != 0 || policy.budget.is_some()).then(|| from_now(&policy.clock, delay));
        if start.is_some_and(|start| start > *self.deadline || start == Instant::NEVER) {
            return Err(GaveUp::OutOfTime);
        }
        self.rules.hook.report(Setback { cause, attempts: *self.attempts, delay });
        Ok(start)
    }

    /// Arranges a wake at `until`. The caller returns `Pending`, so even a zero delay lets other tasks run.
    fn start_delay(&mut self, until: Option<Instant>, cx: &mut Context<'_>) {
        *self.phase = Phase::Delay;
        if let Some(until) = until {
            self.set_timer(until);
            if self.poll_timer(cx).is_pending() {
                return;
            }
        }
        cx.waker().wake_by_ref();
    }

    fn give_up<T>(
        &mut self,
        cause: Cause<E>,
        reason: GaveUp<G::Refusal>,
    ) -> Poll<Result<T, RetryError<E, G::Refusal>>> {
        *self.phase = Phase::Done;
        Poll::Ready(Err(RetryError { cause, reason, attempts: *self.attempts }))
    }

    fn set_timer(&mut self, deadline: Instant) {
        self.timer.set(Some(self.policy.clock.sleep_until(deadline)));
    }

    /// Pending for ever if there is no timer.
    #[inline]
    fn poll_timer(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        ready!(self.timer.as_mut().as_pin_mut().map_or(Poll::Pending, |timer| timer.poll(cx)));
        self.timer.set(None);
        Poll::Ready(())
    }
}

/// Out of line, since firmware would otherwise hold three copies.
#[inline(never)]
fn from_now(clock: &impl Clock, nanos: u64) -> Instant {
    Instant::from_nanos(clock.now().as_nanos().saturating_add(nanos))
}

impl<C: Clock, Op, Fut, E, When, After, Hook, G> fmt::Debug for Retrying<'_, C, Op, Fut, E, When, After, Hook, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retrying").field("phase", &self.phase).field("attempts", &self.attempts).finish_non_exhaustive()
    }
}
