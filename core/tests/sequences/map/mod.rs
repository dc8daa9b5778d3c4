//! Every form of the map, polled by hand while its source and jobs become ready in any order.

mod model;
mod parts;

use std::cell::{Cell, RefCell};
use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use futures_util::{FutureExt, StreamExt};
use model::{Form, Item, Model, OnError, Outcome};
use paceline::prelude::*;
use paceline::{Inline, Limit, Storage};
use parts::{Job, Source};

use crate::dice::{Dice, trace};
use crate::probe::Probe;

/// Beyond this a map may hand a result over with slots left to fill, since it bounds the work of one poll.
const SMALL_WINDOW: usize = 30;

/// The most polls of jobs in one poll of the map, beside one sweep of its slots.
const MOST_WORK: usize = 300;

/// Polls for the next result, or if none is wanted, only lets the jobs run.
type PollMap<'a> = dyn FnMut(bool, &mut Context<'_>) -> Poll<Option<Outcome>> + 'a;

pub fn check(dice: &mut Dice) {
    let limit = if dice.one_in(8) { dice.among(&[63, 64, 65, 129, 300]) } else { dice.pick(1..=5) };
    let window = limit + dice.wide(3 * limit as u64) as usize;
    let (ordered, on_error) = (dice.one_in(2), dice.among(&[OnError::CarryOn, OnError::Cancel, OnError::Finish]));
    let form = Form { limit, window, ordered, on_error };
    match dice.pick(0..=4u8) {
        0 => check_form(Form { limit: 3, window: 7, ..form }, Inline::<3, 7>::new(), dice),
        1 => check_form(form, Limit::new(limit).window(window).share_task_waker(), dice),
        2 => check_form(Form { window: 4 * limit, ..form }, Limit::new(limit), dice),
        _ => check_form(form, Limit::new(limit).window(window), dice),
    }
}

fn check_form(form: Form, storage: impl Storage, dice: &mut Dice) {
    trace(form);
    let model = &RefCell::new(Model::new(form));
    let (source, job) = (Source { model, ended: false }, |id| Job { model, id });
    macro_rules! play {
        ($map:expr) => {{
            let mut map = pin!($map);
            play(model, dice, &mut |wanted, cx| {
                let poll = if wanted { map.poll_next_unpin(cx) } else { map.keep_running(pending()).poll_unpin(cx) };
                assert_eq!(map.running(), model.borrow().running.len());
                poll
            });
        }};
    }
    match (form.ordered, form.on_error) {
        (false, OnError::CarryOn) => play!(source.parallel_map(storage, job)),
        (true, OnError::CarryOn) => play!(source.parallel_map_ordered(storage, job)),
        (false, OnError::Cancel) => play!(source.try_parallel_map(storage, job)),
        (true, OnError::Cancel) => play!(source.try_parallel_map_ordered(storage, job)),
        (false, OnError::Finish) => play!(source.try_parallel_map(storage, job).finish_running()),
        (true, OnError::Finish) => play!(source.try_parallel_map_ordered(storage, job).finish_running()),
    }
    let model = model.borrow();
    assert!(model.running.is_empty(), "jobs outlive the map");
    model.items.iter().flat_map(|item| &item.waker).for_each(Waker::wake_by_ref);
}

fn play(model: &RefCell<Model>, dice: &mut Dice, map: &mut PollMap) {
    let (wanted, ended) = (&Cell::new(true), &Cell::new(false));
    let mut task = Probe::new(poll_fn(|cx| {
        let poll = poll_checked(model, map, wanted.get(), cx);
        ended.set(poll == Poll::Ready(None));
        poll
    }));
    let (failures, mut asleep) = (dice.among(&[255, 60, 10]), false);
    while dice.has_more() && !ended.get() {
        let step = dice.pick(0..=15u8);
        trace(step);
        match step {
            0..=5 => {
                wanted.set(step > 0);
                asleep = if dice.one_in(4) { task.poll_afresh() } else { task.poll_again() }.is_pending();
            }
            _ => stir(&mut model.borrow_mut(), step, failures, dice),
        }
        if asleep && task.wakes() == 0 {
            check_may_sleep(&model.borrow(), wanted.get());
        }
    }
    if model.borrow().items.len().is_multiple_of(2) {
        end_source(&mut model.borrow_mut());
        release(&mut model.borrow_mut(), 0..usize::MAX);
        wanted.set(true);
        let most_polls = 5 * model.borrow().items.len() + 2;
        let ends =
            |_| task.poll_again().is_pending().then(|| assert!(task.wakes() > 0, "it hangs")).is_none() && ended.get();
        assert!((0..most_polls).any(ends), "it does not end");
    }
    model.borrow_mut().map_dropped = true;
}

/// Does something to the source or the jobs.
fn stir(model: &mut Model, step: u8, failures: usize, dice: &mut Dice) {
    let many = 2 * model.form.window as u64;
    match step {
        6..=8 if !model.source_ends && model.items.len() < 3_000 => {
            let item = Item { released: dice.one_in(3), yields: dice.among(&[0, 0, 1, 3]), fails: false, waker: None };
            model.items.extend(vec![item.clone(); dice.wide(many) as usize]);
            model.items.push(Item { fails: dice.one_in(failures), ..item });
            model.source_waker.take().into_iter().for_each(Waker::wake);
        }
        9..=13 if !model.running.is_empty() => {
            let first = *model.running.iter().nth(dice.below(model.running.len())).unwrap();
            release(model, first..first + if step == 9 { dice.positive(many) as usize } else { 1 });
        }
        14 if model.pulled > 0 => model.items[dice.below(model.pulled)].waker.iter().for_each(Waker::wake_by_ref),
        15 if dice.one_in(16) => end_source(model),
        _ => {}
    }
}

fn release(model: &mut Model, ids: std::ops::Range<usize>) {
    for item in model.items.iter_mut().take(ids.end).skip(ids.start).filter(|item| !item.released) {
        item.released = true;
        item.waker.iter().for_each(Waker::wake_by_ref);
    }
}

fn end_source(model: &mut Model) {
    model.source_ends = true;
    model.source_waker.take().into_iter().for_each(Waker::wake);
}

fn poll_checked(
    model: &RefCell<Model>,
    map: &mut PollMap,
    wanted: bool,
    cx: &mut Context<'_>,
) -> Poll<Option<Outcome>> {
    let was_waiting = model.borrow().has_result();
    let poll = map(wanted, cx);
    trace(poll);
    let model = &mut *model.borrow_mut();
    assert_eq!(model.starting, None, "a job was not polled when it was made");
    assert!(std::mem::take(&mut model.work) <= MOST_WORK + model.form.limit, "one poll did too much");
    assert!(!model.running.iter().any(|&id| model.is_doomed(id)), "a job runs on after a failure");
    if poll.is_ready() && was_waiting && model.form.window <= SMALL_WINDOW {
        assert!(!model.can_start(), "a waiting result was handed over with a slot free");
    }
    if let Poll::Ready(next) = poll {
        assert_eq!(Some(next), model.deliver());
    }
    poll
}

/// The task is pending and not woken, so nothing may be left for it to do.
fn check_may_sleep(model: &Model, wanted: bool) {
    assert!(!model.can_start(), "it sleeps with an item and a free slot");
    let is_due = |&&id: &&usize| model.items[id].released || model.items[id].yields > 0;
    assert_eq!(model.running.iter().find(is_due), None, "a job's wake is lost");
    assert!(!wanted || model.clone().deliver().is_none(), "it sleeps with something to hand over");
}
