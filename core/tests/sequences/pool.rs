//! Operations on the pool and on a plain model of it, which must agree after each.

use std::task::Poll;

use paceline::{AcquireError, CriticalSectionLock, DefaultLock, LocalLock, Lock, Pool, Priority, TryAcquireError};

use crate::dice::Dice;
use crate::probe::Probe;

const CLASSES: [Priority; 3] = [Priority::High, Priority::Normal, Priority::Low];

#[derive(Default)]
struct Model {
    limit: usize,
    held: usize,
    paused: bool,
    closed: bool,
    /// In order of arrival, until the answer is collected.
    requests: Vec<Request>,
}

struct Request {
    class: usize,
    weight: usize,
    answer: Option<Result<(), AcquireError>>,
}

impl Model {
    fn refusal(&self, weight: usize) -> Option<AcquireError> {
        let too_large = AcquireError::TooLarge { asked: weight as u64, most: self.limit as u64 };
        self.closed.then_some(AcquireError::Closed).or((weight > self.limit).then_some(too_large))
    }

    fn waiting(&self) -> impl Iterator<Item = usize> {
        (0..self.requests.len()).filter(|&at| self.requests[at].answer.is_none())
    }

    fn settle(&mut self) {
        while let Some(at) = self.waiting().min_by_key(|&at| self.requests[at].class) {
            let weight = self.requests[at].weight;
            self.requests[at].answer = match self.refusal(weight) {
                Some(error) => Some(Err(error)),
                None if self.paused || self.held > self.limit - weight => return,
                None => {
                    self.held += weight;
                    Some(Ok(()))
                }
            };
        }
    }

    fn arrive(&mut self, class: usize, weight: usize) -> Option<Result<(), AcquireError>> {
        self.requests.push(Request { class, weight, answer: self.refusal(weight).map(Err) });
        self.settle();
        self.requests.pop_if(|request| request.answer.is_some())?.answer
    }
}

/// The shortcut is atomic beside the default lock, plain beside the local one, and unused beside a critical section.
pub fn check(dice: &mut Dice) {
    let checks = [agrees::<DefaultLock>, agrees::<LocalLock>, agrees::<CriticalSectionLock>];
    dice.among(&checks)(dice);
}

fn agrees<L: Lock>(dice: &mut Dice) {
    // Five of the large unit make `usize::MAX`.
    let unit = if dice.one_in(4) { usize::MAX / 5 } else { 1 };
    let mut model = Model { limit: unit * dice.pick(1..=5), ..Model::default() };
    let pool = Pool::<L>::with_lock(model.limit);
    let (mut waiters, mut permits, mut idlers) = (Vec::new(), Vec::new(), Vec::new());
    while dice.has_more() {
        let weight = unit * dice.pick(0..=4);
        match dice.pick(0..=99u8) {
            0..25 => {
                let class = dice.below(3);
                let mut waiter = Probe::new(pool.acquire(weight).priority(CLASSES[class]));
                let seen = waiter.poll().map_ok(|permit| permits.push(permit));
                assert_eq!(seen, model.arrive(class, weight).map_or(Poll::Pending, Poll::Ready));
                waiters.extend(seen.is_pending().then_some(waiter));
            }
            25..32 => {
                let right = model.arrive(1, weight).map(|answer| answer.map_err(Into::into)).unwrap_or_else(|| {
                    model.requests.pop();
                    Err(TryAcquireError::NotYet(()))
                });
                assert_eq!(pool.try_acquire(weight).map(|permit| permits.push(permit)), right);
            }
            32..58 if !permits.is_empty() => model.held -= permits.swap_remove(dice.below(permits.len())).weight(),
            58..78 if !waiters.is_empty() => {
                let at = dice.below(waiters.len());
                let seen = waiters[at].poll().map_ok(|permit| permits.push(permit));
                assert_eq!(seen, model.requests[at].answer.map_or(Poll::Pending, Poll::Ready));
                if seen.is_ready() {
                    drop((waiters.remove(at), model.requests.remove(at)));
                }
            }
            78..88 if !waiters.is_empty() => {
                let at = dice.below(waiters.len());
                let (_, request) = (waiters.remove(at), model.requests.remove(at));
                model.held -= if request.answer == Some(Ok(())) { request.weight } else { 0 };
            }
            88..92 => {
                model.limit = weight + unit;
                pool.set_limit(model.limit);
            }
            92..96 => {
                model.paused = weight == 0;
                if model.paused { pool.pause() } else { pool.resume() }
            }
            96..99 => {
                let mut idler = Probe::new(pool.idle());
                let idle = model.held == 0 && model.waiting().count() == 0;
                assert_eq!(idler.poll().is_ready(), idle);
                idlers.extend((!idle).then_some(idler));
            }
            99 if weight == 0 => {
                model.closed = true;
                pool.close();
            }
            _ => {}
        }
        model.settle();
        assert_eq!((pool.running(), pool.waiting()), (model.held, model.waiting().count()));
        for (waiter, request) in waiters.iter().zip(&model.requests) {
            assert_eq!(waiter.wakes(), usize::from(request.answer.is_some()));
        }
        if model.held == 0 && model.waiting().count() == 0 {
            idlers.drain(..).for_each(|mut idler| idler.answer());
        }
        assert!(idlers.iter().all(|idler| idler.wakes() == 0));
    }
}
