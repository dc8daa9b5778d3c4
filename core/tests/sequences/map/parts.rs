//! A source and jobs that do as the model says, and check each thing that the map does to them.

use std::cell::RefCell;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::Stream;

use super::model::{Model, Outcome};

pub struct Source<'a> {
    pub model: &'a RefCell<Model>,
    pub ended: bool,
}

impl Stream for Source<'_> {
    type Item = usize;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<usize>> {
        let model = &mut *self.model.borrow_mut();
        assert!(!self.ended, "the source was polled after its end");
        assert!(model.has_room(), "the source was pulled with no room for the job");
        assert_eq!(model.starting, None, "a job was not polled when it was made");
        if model.can_start() {
            model.starting = Some(model.pulled);
            model.pulled += 1;
        } else if model.source_ends {
            self.ended = true;
        } else {
            model.source_waker = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(model.starting)
    }
}

pub struct Job<'a> {
    pub model: &'a RefCell<Model>,
    pub id: usize,
}

impl Future for Job<'_> {
    type Output = Outcome;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Outcome> {
        let (model, id) = (&mut *self.model.borrow_mut(), self.id);
        assert!(!model.is_doomed(id), "job {id} was polled after a failure");
        model.running.extend(model.starting.take().inspect(|&starting| assert_eq!(starting, id)));
        model.work += 1;
        let item = &mut model.items[id];
        item.waker = Some(cx.waker().clone());
        if item.yields > 0 {
            item.yields -= 1;
            cx.waker().wake_by_ref();
        } else if item.released {
            model.finish(id);
            return Poll::Ready(model.outcome(id));
        }
        Poll::Pending
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let model = &mut *self.model.borrow_mut();
            let was_running = model.running.remove(&self.id);
            assert!(!was_running || model.map_dropped || model.is_doomed(self.id), "job {} was lost", self.id);
        }
    }
}
