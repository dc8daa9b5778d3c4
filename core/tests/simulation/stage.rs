//! The audit of one map: its limit, its window, its order, and what it does after a failure.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use paceline::{Inline, Limit};

use crate::world::{Roll, World};

/// It holds the world, so that one that is never dropped shows in the count of references.
pub struct Item {
    pub id: usize,
    pub world: Rc<World>,
}

pub type Outcome = Result<Item, Item>;

pub const INLINE: Inline<2, 5> = Inline::new();

#[derive(PartialEq)]
pub enum Form {
    Inline,
    Ordered,
    FailFast,
}

pub struct Stage {
    pub limit: Limit,
    most_running: usize,
    most_held: usize,
    ordered: bool,
    fail_fast: bool,
    attentive: bool,
    running: Roll<usize>,
    /// The items that were pulled and not yet handed over, in input order, and whether each job has ended.
    held: RefCell<Vec<(usize, bool)>>,
    starting: Cell<bool>,
    pub started: Cell<usize>,
    /// The items whose jobs failed, in the order of time.
    pub failures: RefCell<Vec<usize>>,
}

impl Stage {
    pub fn new(world: &World, form: &[Form], attentive: bool) -> Self {
        let jobs = world.pick(1..=4);
        let (jobs, window) = if form.contains(&Form::Inline) { (2, 5) } else { (jobs, jobs + world.pick(0..=4)) };
        let (limit, ordered) = (Limit::new(jobs).window(window), form.contains(&Form::Ordered));
        Self {
            limit: if world.one_in(3) { limit.share_task_waker() } else { limit },
            most_running: jobs,
            most_held: if ordered { window } else { jobs },
            ordered,
            fail_fast: form.contains(&Form::FailFast),
            attentive,
            running: Roll::new(),
            held: RefCell::default(),
            starting: Cell::new(false),
            started: Cell::new(0),
            failures: RefCell::default(),
        }
    }

    fn has_stopped(&self) -> bool {
        self.fail_fast && !self.failures.borrow().is_empty()
    }

    pub fn running(&self) -> Vec<usize> {
        self.running.entries.borrow().iter().map(|&(_, id)| id).collect()
    }

    pub fn has_room(&self) -> bool {
        !self.has_stopped()
            && self.running.entries.borrow().len() < self.most_running
            && self.held.borrow().len() < self.most_held
    }

    pub fn has_result(&self) -> bool {
        self.held.borrow().iter().take(if self.ordered { 1 } else { usize::MAX }).any(|&(_, ended)| ended)
    }

    pub fn job(&self, item: Item) -> LocalBoxFuture<'_, Outcome> {
        assert!(self.has_room(), "a job was made with no room for it, or after a failure");
        assert!(!self.starting.replace(true), "a job was not polled when it was made");
        self.started.update(|started| started + 1);
        self.held.borrow_mut().push((item.id, false));
        let place = self.running.join(item.id);
        Box::pin(async move {
            self.starting.set(false);
            item.world.work(self.attentive).await;
            drop(place);
            self.held.borrow_mut().iter_mut().for_each(|(id, ended)| *ended |= *id == item.id);
            if item.world.one_in(8) {
                self.failures.borrow_mut().push(item.id);
                return Err(item);
            }
            Ok(item)
        })
    }

    /// Notes that `outcome` has left the map.
    pub fn hand_over(&self, outcome: &Outcome) {
        let (Ok(item) | Err(item)) = outcome;
        let (mut held, failures) = (self.held.borrow_mut(), self.failures.borrow());
        let at = held.iter().position(|&entry| entry == (item.id, true)).expect("a result came twice");
        assert_eq!(outcome.is_err(), failures.contains(&item.id));
        let is_kept_back = |(id, _): &(usize, bool)| self.fail_fast && failures.contains(id);
        assert!(!self.ordered || held[..at].iter().all(is_kept_back), "a result came out of order");
        held.remove(at);
    }

    pub fn pass_on(&self, outcome: Outcome) -> Item {
        self.hand_over(&outcome);
        outcome.unwrap_or_else(|item| item)
    }
}
