//! The kinds of job that the maps are timed on. They do no work, so what is timed is the map.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

/// Wakes itself once, and then gives its value.
pub struct YieldOnce<T> {
    value: Option<T>,
    yielded: bool,
}

pub fn yield_once<T>(value: T) -> YieldOnce<T> {
    YieldOnce { value: Some(value), yielded: false }
}

impl<T: Unpin> Future for YieldOnce<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        if std::mem::replace(&mut self.yielded, true) {
            return Poll::Ready(self.value.take().expect("polled after its end"));
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

/// Where jobs park, as they would with a reactor, until they are released at random.
pub struct Yard {
    parked: RefCell<(Vec<(usize, Waker)>, fastrand::Rng)>,
    released: Vec<Cell<bool>>,
}

impl Yard {
    pub fn new(jobs: usize) -> Self {
        let parked = (Vec::with_capacity(jobs.min(1 << 17)), fastrand::Rng::with_seed(1));
        Self { parked: RefCell::new(parked), released: vec![Cell::new(false); jobs] }
    }

    pub fn job(&self, id: usize) -> Parked<'_> {
        Parked { yard: self, id, arrived: false }
    }

    pub fn release(&self, count: usize) {
        let (parked, rng) = &mut *self.parked.borrow_mut();
        assert!(!parked.is_empty(), "the map is pending, and no job is parked");
        for _ in 0..count.min(parked.len()) {
            let (id, waker) = parked.swap_remove(rng.usize(..parked.len()));
            self.released[id].set(true);
            waker.wake();
        }
    }
}

pub struct Parked<'a> {
    yard: &'a Yard,
    id: usize,
    arrived: bool,
}

impl Future for Parked<'_> {
    type Output = usize;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<usize> {
        if !std::mem::replace(&mut self.arrived, true) {
            self.yard.parked.borrow_mut().0.push((self.id, cx.waker().clone()));
        }
        if self.yard.released[self.id].get() { Poll::Ready(self.id) } else { Poll::Pending }
    }
}
