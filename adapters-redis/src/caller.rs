//! The task that talks to the server for one key, for as long as anybody in this process wants its tokens.
//!
//! It is a task of its own so that a requester that is dropped or no longer polled leaves no call half made. It has one
//! call out at a time, which speaks for the whole line, and between calls it sleeps until the turn that it was given.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select;
use paceline::{Clock, Instant};

use crate::AcquireError;
use crate::dispatch::{Response, dispatch};
use crate::grant::{Grant, Receipt};
use crate::instance::{Instance, Key};
use crate::line::{Batch, Decision, Request};
use crate::script::{Ask, Demand, Reply, Unused};

/// The least pause before a turn. At high rates it lets tokens gather, so that one call fetches many.
pub(crate) const LEAST_PAUSE: Duration = Duration::from_millis(1);

pub(crate) struct Caller {
    instance: Arc<Instance>,
    key: Key,
    /// Whether the key's line is gone, and may be another caller's by now.
    done: bool,
}

impl Caller {
    pub(crate) fn new(instance: Arc<Instance>, key: Key) -> Self {
        Self { instance, key, done: false }
    }

    pub(crate) async fn run(mut self) {
        let instance = self.instance.clone();
        let clock = &instance.server.clock;
        let (mut has_turn, mut unused, mut late_replies) = (false, Unused::default(), 0);
        while let Some(Batch { demand, tries, misses, nudged }) =
            instance.next_batch(&self.key, has_turn || unused.tokens > 0)
        {
            let hold = self.hold(misses.max(late_replies));
            let ask = Arc::new(Ask { key: self.key.clone(), hold, has_turn, unused: take(&mut unused), demand });
            let Response { reply, serial, sent } = match dispatch(&instance, &ask).await {
                Ok(response) => response,
                Err(error) => {
                    has_turn = false;
                    self.refuse_all(tries, &error.into());
                    continue;
                }
            };
            let (now, good_until) = (clock.now(), sent + hold);
            late_replies = if now < good_until { 0 } else { late_replies + 1 };
            // Tokens that are stale already would only take waiters out of their order.
            let waiters =
                instance.with_line(&self.key, |line| line.serve(if now < good_until { reply.tokens } else { 0 }));
            has_turn = reply.turn_in.is_some();
            if let Some((tokens, receipt)) = hand_out(&reply, good_until, waiters, tries, &ask.demand) {
                // A waiter that does not collect holds up the others for its own share at most.
                let tokens = receipt.settle(clock, now + instance.rule.share(tokens)).await;
                unused = Unused { serial, tokens };
            }
            if let Some(pause) = reply.turn_in.filter(|_| unused.tokens == 0) {
                select(nudged, clock.sleep_until(now + pause.max(LEAST_PAUSE))).await;
            }
        }
        self.done = true;
    }

    fn hold(&self, misses: u32) -> Duration {
        let Instance { rule, server, .. } = &*self.instance;
        // Each miss doubles the hold, so that a waiter on an executor that is always late still gets through.
        let hold = (rule.hold() + 2 * server.round_trip()).saturating_mul(2u32.saturating_pow(misses));
        hold.min(rule.hold().saturating_add(server.timeout))
    }

    /// Everybody hears of a fault at once. One call each would keep the last in line waiting for many timeouts.
    fn refuse_all(&self, tries: Vec<Request>, error: &AcquireError) {
        let line = self.instance.with_line(&self.key, take);
        tries.into_iter().for_each(|request| request.answer(Err(error.clone())));
        line.refuse(error);
    }
}

/// Answers the requests that a reply decides. Returns how many tokens it granted, if any.
fn hand_out(
    reply: &Reply,
    good_until: Instant,
    waiters: Vec<Request>,
    tries: Vec<Request>,
    demand: &Demand,
) -> Option<(u64, Receipt)> {
    let runs = || demand.trying.iter().zip(&reply.tries);
    let tokens = runs().fold(reply.tokens, |sum, (run, (fit, _))| sum.saturating_add(run.cost.saturating_mul(*fit)));
    let (grant, receipt) = Grant::new(tokens, good_until);
    for waiter in waiters {
        waiter.answer(Ok(Decision::Granted(grant.clone())));
    }
    let waits = runs().flat_map(|(run, &(fit, wait))| (0..run.count).map(move |n| (n >= fit).then_some(wait)));
    for (request, wait) in tries.into_iter().zip(waits) {
        request.answer(Ok(wait.map_or_else(|| Decision::Granted(grant.clone()), Decision::NotYet)));
    }
    (tokens > 0).then_some((tokens, receipt))
}

impl Drop for Caller {
    /// A runtime that shuts down drops its tasks.
    fn drop(&mut self) {
        if !self.done {
            self.instance.abandon(&self.key);
        }
    }
}
