//! What a map must have done, as its source, its jobs and its consumer see it.

use std::collections::BTreeSet;
use std::task::Waker;

pub type Outcome = Result<usize, usize>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnError {
    CarryOn,
    Cancel,
    Finish,
}

#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub limit: usize,
    pub window: usize,
    pub ordered: bool,
    pub on_error: OnError,
}

/// An item, and how its job behaves.
#[derive(Clone, Debug)]
pub struct Item {
    /// Whether the job may end. Until then it waits to be told.
    pub released: bool,
    /// How often it first wakes itself.
    pub yields: u8,
    pub fails: bool,
    /// Kept after the job has ended, for stale wakes.
    pub waker: Option<Waker>,
}

#[derive(Clone)]
pub struct Model {
    pub form: Form,
    /// Those that the source has been given, pulled or not.
    pub items: Vec<Item>,
    pub source_ends: bool,
    pub source_waker: Option<Waker>,
    pub pulled: usize,
    /// The item that was pulled, and whose job has yet to be polled.
    pub starting: Option<usize>,
    pub running: BTreeSet<usize>,
    /// In the order of delivery.
    pub finished: Vec<usize>,
    /// Whether a job has failed in a way that stops the map.
    pub failed: bool,
    /// The error that comes after every other result.
    last_word: Option<usize>,
    /// Polls of jobs, since the map was last polled.
    pub work: usize,
    pub map_dropped: bool,
}

impl Model {
    pub fn new(form: Form) -> Self {
        Self {
            form,
            items: Vec::new(),
            source_ends: false,
            source_waker: None,
            pulled: 0,
            starting: None,
            running: BTreeSet::new(),
            finished: Vec::new(),
            failed: false,
            last_word: None,
            work: 0,
            map_dropped: false,
        }
    }

    pub fn has_room(&self) -> bool {
        let window = if self.form.ordered { self.form.window } else { self.form.limit };
        !self.failed && self.running.len() < self.form.limit && self.running.len() + self.finished.len() < window
    }

    pub fn can_start(&self) -> bool {
        self.has_room() && self.pulled < self.items.len()
    }

    pub fn outcome(&self, id: usize) -> Outcome {
        if self.items[id].fails { Err(id) } else { Ok(id) }
    }

    /// Whether the job must be dropped, because its result would come after an error that ends the map.
    pub fn is_doomed(&self, id: usize) -> bool {
        let mut failures = self.finished.iter().filter(|&&other| self.items[other].fails);
        self.form.on_error == OnError::Cancel && failures.any(|&failure| !self.form.ordered || failure < id)
    }

    pub fn finish(&mut self, id: usize) {
        assert!(self.running.remove(&id), "job {id} was polled after it ended");
        let place =
            if self.form.ordered { self.finished.partition_point(|&other| other < id) } else { self.finished.len() };
        self.finished.insert(place, id);
        self.failed |= self.items[id].fails && self.form.on_error != OnError::CarryOn;
    }

    /// Takes what the stream must yield now, which is `None` if it must be pending.
    pub fn deliver(&mut self) -> Option<Option<Outcome>> {
        while let Some(&id) = self.finished.first()
            && !(self.form.ordered && self.running.first().is_some_and(|&earlier| earlier < id))
        {
            self.finished.remove(0);
            match self.form.on_error {
                OnError::Finish if self.items[id].fails => {
                    self.last_word.get_or_insert(id);
                    continue;
                }
                OnError::Cancel if self.items[id].fails => self.finished.clear(),
                _ => {}
            }
            return Some(Some(self.outcome(id)));
        }
        let no_more = self.failed || (self.source_ends && self.pulled == self.items.len());
        (no_more && self.running.is_empty()).then(|| self.last_word.take().map(Err))
    }

    /// Whether a poll would hand something over, or move a failure out of the way.
    pub fn has_result(&self) -> bool {
        self.finished
            .first()
            .is_some_and(|id| !self.form.ordered || self.running.first().is_none_or(|first| id < first))
    }
}
