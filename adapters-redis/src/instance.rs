use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::caller::Caller;
use crate::dispatch::Parcel;
use crate::line::{Batch, Line, Mode, Request};
use crate::outbox::Outbox;
use crate::rule::Rule;
use crate::{AcquireError, Server, ServerError, ServerErrorKind, lock};

pub(crate) type Key = Arc<[u8]>;

/// What a limiter shares with its clones and its keyed forms.
#[derive(Debug)]
pub(crate) struct Instance {
    pub(crate) rule: Rule,
    pub(crate) server: Server,
    /// Names this instance in the server's line.
    pub(crate) id: String,
    pub(crate) outbox: Outbox<Parcel>,
    /// Numbers tickets and calls.
    serial: AtomicU64,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// A key is here exactly while its caller runs.
    lines: HashMap<Key, Line>,
    closed: bool,
}

impl State {
    fn remove(&mut self, key: &Key) -> Option<Line> {
        if self.lines.len() < self.lines.capacity() / 8 {
            self.lines.shrink_to(2 * self.lines.len());
        }
        self.lines.remove(key)
    }
}

impl Instance {
    pub(crate) fn new(rule: Rule, server: Server) -> Self {
        // The standard hasher's keys come from the system's entropy.
        let id = format!("{:016x}", RandomState::new().hash_one(std::process::id()));
        Self { rule, server, id, outbox: Outbox::new(), serial: AtomicU64::new(1), state: Mutex::default() }
    }

    pub(crate) fn next_serial(&self) -> u64 {
        self.serial.fetch_add(1, Relaxed)
    }

    pub(crate) fn join(self: &Arc<Self>, key: &Key, ticket: u64, mode: Mode, request: Request) {
        let mut state = lock(&self.state);
        if state.closed {
            drop(state);
            request.answer(Err(AcquireError::Closed));
        } else if let Some(line) = state.lines.get_mut(key) {
            let _nudge = line.join(ticket, mode, request);
            drop(state);
        } else {
            state.lines.entry(key.clone()).or_default().join(ticket, mode, request);
            drop(state);
            (self.server.spawn)(Box::pin(Caller::new(self.clone(), key.clone()).run()));
        }
    }

    pub(crate) fn leave(&self, key: &Key, ticket: u64) {
        self.with_line(key, |line| line.leave(ticket));
    }

    pub(crate) fn close(&self) {
        let mut state = lock(&self.state);
        state.closed = true;
        let lines: Vec<_> = state.lines.values_mut().map(std::mem::take).collect();
        drop(state);
        lines.into_iter().for_each(|line| line.refuse(&AcquireError::Closed));
    }

    pub(crate) fn is_closed(&self) -> bool {
        lock(&self.state).closed
    }

    pub(crate) fn active_keys(&self) -> usize {
        lock(&self.state).lines.len()
    }

    /// What the key's next call takes up, or `None` with its line removed.
    ///
    /// With `must_call`, even an empty line makes a call: to give up its turn, or to give tokens back.
    pub(crate) fn next_batch(&self, key: &Key, must_call: bool) -> Option<Batch> {
        let mut state = lock(&self.state);
        let batch = state.lines.get_mut(key).filter(|line| must_call || !line.is_empty()).map(Line::next_batch);
        if batch.is_none() {
            state.remove(key);
        }
        batch
    }

    /// Removes the line of a caller that has been dropped, so that the next request starts a new one.
    pub(crate) fn abandon(&self, key: &Key) {
        let line = lock(&self.state).remove(key);
        line.unwrap_or_default().refuse(&runtime_gone());
    }

    /// The result outlives the lock, so dropping it may wake.
    pub(crate) fn with_line<T: Default>(&self, key: &Key, action: impl FnOnce(&mut Line) -> T) -> T {
        lock(&self.state).lines.get_mut(key).map(action).unwrap_or_default()
    }
}

/// The error of a request whose caller was dropped.
pub(crate) fn runtime_gone() -> AcquireError {
    ServerError::new(ServerErrorKind::Unreachable, "the runtime that made the call has shut down").into()
}
