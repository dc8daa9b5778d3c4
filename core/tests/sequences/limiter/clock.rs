//! A clock that is set by hand, and whose timers fire on the next tick.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use paceline::{Clock, Instant};

use crate::ledger::NEVER;

pub struct HandClock {
    now: Rc<Cell<u64>>,
    last_reading: Cell<u64>,
    /// Zero if timers are exact.
    pub tick: u64,
    timers: RefCell<Vec<Weak<Timer>>>,
}

struct Timer {
    now: Rc<Cell<u64>>,
    deadline: u64,
    waker: RefCell<Option<Waker>>,
}

pub struct Sleep(Rc<Timer>);

impl HandClock {
    pub fn new(now: u64, tick: u64) -> Self {
        Self { now: Rc::new(now.into()), last_reading: now.into(), tick, timers: RefCell::default() }
    }

    pub fn nanos(&self) -> u64 {
        self.now.get()
    }

    /// What the limiter last saw.
    pub fn last_reading(&self) -> u64 {
        self.last_reading.get()
    }

    /// When a timer for `deadline` fires.
    pub fn round_up(&self, deadline: u64) -> u64 {
        deadline.checked_next_multiple_of(self.tick.max(1)).unwrap_or(NEVER)
    }

    pub fn next_firing(&self) -> u64 {
        self.armed().iter().map(|timer| self.round_up(timer.deadline)).min().unwrap_or(NEVER)
    }

    pub fn set(&self, now: u64) {
        self.now.set(now);
        let due = self.armed().into_iter().filter(|timer| self.round_up(timer.deadline) <= now);
        due.filter_map(|timer| timer.waker.take()).for_each(Waker::wake);
    }

    fn armed(&self) -> Vec<Rc<Timer>> {
        let mut timers = self.timers.borrow_mut();
        timers.retain(|timer| timer.strong_count() > 0);
        timers.iter().filter_map(Weak::upgrade).filter(|timer| timer.waker.borrow().is_some()).collect()
    }
}

impl Clock for HandClock {
    type Sleep = Sleep;

    fn now(&self) -> Instant {
        self.last_reading.set(self.nanos());
        Instant::from_nanos(self.nanos())
    }

    fn sleep_until(&self, deadline: Instant) -> Sleep {
        let timer = Rc::new(Timer { now: self.now.clone(), deadline: deadline.as_nanos(), waker: None.into() });
        self.timers.borrow_mut().push(Rc::downgrade(&timer));
        Sleep(timer)
    }

    fn slack(&self) -> Duration {
        Duration::from_nanos(self.tick)
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let waits = self.0.now.get() < self.0.deadline || self.0.deadline == NEVER;
        self.0.waker.replace(waits.then(|| cx.waker().clone()));
        if waits { Poll::Pending } else { Poll::Ready(()) }
    }
}
