//! A pool that is audited: never over its limit, first come first served in each class, and no slot lost.

use std::cell::{Cell, RefCell};

use paceline::{AcquireError, Pool, Priority};

use crate::world::Roll;

pub struct AuditedPool {
    pool: Pool,
    /// Every limit that it has had.
    limits: RefCell<Vec<usize>>,
    waiting: Roll<Request>,
    holding: Roll<usize>,
    /// For each class, the latest arrival that has been served.
    served: [Cell<u64>; 3],
}

struct Request {
    weight: usize,
    class: Priority,
    attentive: bool,
}

impl AuditedPool {
    pub fn new(limit: usize) -> Self {
        let (pool, limits) = (Pool::new(limit), vec![limit].into());
        Self { pool, limits, waiting: Roll::new(), holding: Roll::new(), served: Default::default() }
    }

    pub fn set_limit(&self, limit: usize) {
        self.limits.borrow_mut().push(limit);
        self.pool.set_limit(limit);
    }

    pub fn set_paused(&self, paused: bool) {
        if paused { self.pool.pause() } else { self.pool.resume() }
    }

    fn held(&self) -> usize {
        self.holding.entries.borrow().iter().map(|(_, weight)| weight).sum()
    }

    pub async fn run(&self, weight: usize, class: Priority, attentive: bool, job: impl Future<Output = ()>) {
        let (place, first_limit) =
            (self.waiting.join(Request { weight, class, attentive }), self.limits.borrow().len() - 1);
        let start = async move {
            let _hold = self.holding.join(weight);
            assert!(self.limits.borrow()[first_limit..].iter().any(|&limit| self.held() <= limit), "over the limit");
            self.served[class as usize].update(|latest| latest.max(place.1));
            drop(place);
            job.await;
        };
        let outcome = match weight {
            1 => self.pool.run(start).priority(class).await,
            _ => match self.pool.acquire(weight).priority(class).await {
                Ok(_permit) => {
                    start.await;
                    Ok(())
                }
                Err(error) => Err(error),
            },
        };
        if let Err(error) = outcome {
            let is_due = |&limit: &usize| {
                weight > limit && error == AcquireError::TooLarge { asked: weight as u64, most: limit as u64 }
            };
            assert!(self.limits.borrow()[first_limit..].iter().any(is_due), "{error}");
        }
    }

    /// Call it when no task is woken.
    pub fn check_at_rest(&self) {
        let waiting = self.waiting.entries.borrow();
        for (number, request) in waiting.iter().filter(|(_, request)| request.attentive) {
            assert!(*number > self.served[request.class as usize].get(), "a later request was served first");
        }
        if waiting.iter().all(|(_, request)| request.attentive) {
            assert_eq!((self.pool.running(), self.pool.waiting()), (self.held(), waiting.len()));
            let next = waiting.iter().min_by_key(|(_, request)| request.class as usize);
            let fits = next.is_some_and(|(_, request)| self.held() + request.weight <= self.pool.limit());
            assert!(!fits || self.pool.is_paused(), "a waiter is stranded");
        }
    }

    pub fn check_unused(&self) {
        assert_eq!((self.pool.running(), self.pool.waiting()), (0, 0));
    }
}
