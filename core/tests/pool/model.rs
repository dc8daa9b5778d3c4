//! Random operations on the pool and on a plain model of it, which must agree after each.

use std::task::Poll;

use fastrand::Rng;
use paceline::{AcquireError, DefaultLock, LocalLock, Lock, Pool, Priority, TryAcquireError};

use crate::Probe;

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
                None if self.paused || self.held + weight > self.limit => return,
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

fn agrees_with_the_model<L: Lock>(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let mut model = Model { limit: rng.usize(1..6), ..Model::default() };
    let pool = Pool::<L>::with_lock(model.limit);
    let (mut waiters, mut permits, mut idlers) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..300 {
        let weight = rng.usize(0..5);
        match rng.u32(0..100) {
            0..25 => {
                let class = rng.usize(0..3);
                let mut waiter = Probe::new(pool.acquire(weight).priority(CLASSES[class]));
                let seen = waiter.poll().map_ok(|permit| permits.push(permit));
                assert_eq!(seen, model.arrive(class, weight).map_or(Poll::Pending, Poll::Ready), "seed {seed}");
                waiters.extend(seen.is_pending().then_some(waiter));
            }
            25..32 => {
                let right = model.arrive(1, weight).map(|answer| answer.map_err(Into::into)).unwrap_or_else(|| {
                    model.requests.pop();
                    Err(TryAcquireError::NotYet(()))
                });
                assert_eq!(pool.try_acquire(weight).map(|permit| permits.push(permit)), right, "seed {seed}");
            }
            32..58 if !permits.is_empty() => model.held -= permits.swap_remove(rng.usize(..permits.len())).weight(),
            58..78 if !waiters.is_empty() => {
                let at = rng.usize(..waiters.len());
                let seen = waiters[at].poll().map_ok(|permit| permits.push(permit));
                assert_eq!(seen, model.requests[at].answer.map_or(Poll::Pending, Poll::Ready), "seed {seed}");
                if seen.is_ready() {
                    drop((waiters.remove(at), model.requests.remove(at)));
                }
            }
            78..88 if !waiters.is_empty() => {
                let at = rng.usize(..waiters.len());
                let (_, request) = (waiters.remove(at), model.requests.remove(at));
                model.held -= if request.answer == Some(Ok(())) { request.weight } else { 0 };
            }
            88..92 => {
                model.limit = weight + 1;
                pool.set_limit(model.limit);
            }
            92..96 => {
                model.paused = weight == 0;
                if model.paused { pool.pause() } else { pool.resume() }
            }
            96..99 => {
                let mut idler = Probe::new(pool.idle());
                let idle = model.held == 0 && model.waiting().count() == 0;
                assert_eq!(idler.poll().is_ready(), idle, "seed {seed}");
                idlers.extend((!idle).then_some(idler));
            }
            99 if weight == 0 => {
                model.closed = true;
                pool.close();
            }
            _ => {}
        }
        model.settle();
        assert_eq!((pool.running(), pool.waiting()), (model.held, model.waiting().count()), "seed {seed}");
        for (waiter, request) in waiters.iter().zip(&model.requests) {
            assert_eq!(waiter.wakes(), usize::from(request.answer.is_some()), "seed {seed}");
        }
        if model.held == 0 && model.waiting().count() == 0 {
            idlers.drain(..).for_each(|mut idler| idler.answer());
        }
        assert!(idlers.iter().all(|idler| idler.wakes() == 0), "seed {seed}");
    }
}

#[test]
fn the_pool_agrees_with_the_model() {
    (0..400).for_each(agrees_with_the_model::<DefaultLock>);
}

#[test]
fn a_pool_with_no_shortcut_agrees_with_the_model() {
    (400..800).for_each(agrees_with_the_model::<LocalLock>);
}
