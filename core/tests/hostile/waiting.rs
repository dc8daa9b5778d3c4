//! Lines of waiters whose wakers and jobs panic or call back in. Nobody may be stranded, and nothing lost.

use std::cell::{Cell, RefCell};
use std::future::{Pending, pending};
use std::pin::Pin;
use std::rc::Rc;
use std::time::Duration;

use paceline::{Clock, Instant, KeyedBuckets, LocalLock, Lock, Pool, Quota, Rate, StrictWindow, TokenBucket};

use crate::fuse::Call::{self, *};
use crate::fuse::{Tracked, enter, panic_in_each, survives, with_hook};
use crate::task::Task;

const WAKER_CALLS: [Call; 3] = [WakerClone, WakerWake, WakerDrop];

/// A clock whose timers never fire, so that no timer makes up for a lost wake.
#[derive(Default)]
struct ByHand(Cell<Instant>);

impl ByHand {
    fn skip_an_hour(&self) {
        self.0.set(self.0.get() + Duration::from_secs(3600));
    }
}

impl Clock for ByHand {
    type Sleep = Pending<()>;

    fn now(&self) -> Instant {
        self.0.get()
    }

    fn sleep_until(&self, _: Instant) -> Pending<()> {
        pending()
    }
}

type Waiter<'a> = Option<Pin<Box<dyn Future<Output = ()> + 'a>>>;

/// An executor, which drops a task that panics and carries on with the others.
#[derive(Default)]
struct Crowd<'a>(Vec<(Task, Waiter<'a>)>);

impl<'a> Crowd<'a> {
    fn join(&mut self, future: impl Future + 'a) -> usize {
        self.0.push((Task::default(), Some(Box::pin(async { drop(future.await) }))));
        self.poll(self.0.len() - 1);
        self.0.len() - 1
    }

    fn poll(&mut self, id: usize) {
        let (task, Some(future)) = &mut self.0[id] else { return };
        if survives(|| task.poll(future.as_mut())).is_none_or(|poll| poll.is_ready()) {
            self.cancel(id);
        }
    }

    fn move_to_another_task(&mut self, id: usize) {
        self.0[id].0 = Task::default();
        self.poll(id);
    }

    fn cancel(&mut self, id: usize) {
        let future = self.0[id].1.take();
        survives(|| drop(future));
    }

    /// Polls only those who are woken, until nobody is.
    #[track_caller]
    fn expect_to_end(&mut self, ids: &[usize]) {
        while let Some(id) = self.0.iter().position(|(task, future)| task.is_woken() && future.is_some()) {
            self.poll(id);
        }
        for &id in ids {
            assert!(self.0[id].1.is_none(), "waiter {id} is stranded");
            assert_eq!(self.0[id].0.live_wakers(), 0);
        }
    }
}

fn use_a_pool(pool: &Pool<impl Lock>) {
    let (mut crowd, held) = (Crowd::default(), pool.try_acquire(1).unwrap());
    let job = |held: Tracked| async move { (enter(Job), drop(held)) };
    let heavy = crowd.join(pool.acquire(3));
    let light = [crowd.join(pool.acquire(1)), crowd.join(pool.run(job(Tracked::new())))];
    let last = [crowd.join(pool.acquire(3)), crowd.join(pool.acquire(2)), crowd.join(pool.idle())];
    crowd.move_to_another_task(light[0]);
    crowd.cancel(heavy);
    crowd.expect_to_end(&light);
    survives(|| drop(held));
    // It has been granted its slots, and has not seen them.
    crowd.cancel(last[0]);
    crowd.expect_to_end(&last);
    assert_eq!((pool.running(), pool.waiting()), (0, 0));

    let _all = pool.try_acquire(3).unwrap();
    let refused = [(); 3].map(|()| crowd.join(pool.acquire(1)));
    survives(|| pool.close());
    crowd.expect_to_end(&refused);
}

fn use_a_bucket(bucket: &TokenBucket<ByHand, impl Lock>) {
    let mut crowd = Crowd::default();
    bucket.try_acquire(4).unwrap();
    let heavy = crowd.join(bucket.acquire(4));
    let light = [(); 3].map(|()| crowd.join(bucket.acquire(1)));
    crowd.move_to_another_task(light[1]);
    survives(|| bucket.refund(3));
    crowd.cancel(heavy);
    crowd.expect_to_end(&light);
    bucket.clock().skip_an_hour();
    assert_eq!((bucket.try_acquire(4), bucket.waiting()), (Ok(()), 0));

    let refused = [(); 3].map(|()| crowd.join(bucket.acquire(1)));
    survives(|| bucket.close());
    crowd.expect_to_end(&refused);
}

fn use_a_window(window: &StrictWindow<ByHand, impl Lock>) {
    let mut crowd = Crowd::default();
    window.try_acquire(3).unwrap();
    let calls = [(); 4].map(|()| crowd.join(window.begin(1)));
    crowd.move_to_another_task(calls[1]);
    survives(|| window.refund(2));
    crowd.expect_to_end(&calls[..2]);
    window.clock().skip_an_hour();
    // As their timers would. The first is granted in the same hold of the lock that drops its waker and wakes the next.
    calls.into_iter().for_each(|call| crowd.poll(call));
    crowd.expect_to_end(&calls);
    window.clock().skip_an_hour();
    assert_eq!((window.try_acquire(3), window.waiting()), (Ok(()), 0), "a call is counted as in flight for ever");
}

#[test]
fn a_pool_survives_a_panic_in_any_waker_or_job() {
    panic_in_each(&[WakerClone, WakerWake, WakerDrop, Job, Destructor], || use_a_pool(&Pool::new(3)));
    panic_in_each(&WAKER_CALLS, || use_a_pool(&Pool::<LocalLock>::with_lock(3)));
}

#[test]
fn a_bucket_survives_a_panic_in_any_waker() {
    panic_in_each(&WAKER_CALLS, || use_a_bucket(&TokenBucket::new(Rate::per_second(1), 4, ByHand::default())));
}

#[test]
fn a_window_survives_a_panic_in_any_waker() {
    panic_in_each(&WAKER_CALLS, || use_a_window(&StrictWindow::new(Rate::per_second(3), ByHand::default())));
}

#[test]
fn keyed_buckets_survive_a_panic_in_any_waker_or_the_closure() {
    panic_in_each(&[WakerClone, WakerWake, WakerDrop, Closure], || {
        let clock = ByHand::default();
        let keyed = KeyedBuckets::new(1, |_: &u8| (enter(Closure), Quota::new(Rate::per_second(1), 1)).1, &clock);
        let mut crowd = Crowd::default();
        let waiters = [(); 4].map(|()| crowd.join(keyed.acquire(&1, 1)));
        waiters.into_iter().for_each(|waiter| crowd.cancel(waiter));
        clock.skip_an_hour();
        // The one place for a key is free again.
        assert_eq!(survives(|| keyed.try_acquire(&2, 1)).unwrap_or_else(|| keyed.try_acquire(&2, 1)), Ok(()));
    });
}

/// Runs `scenario` with `call_back` inside each wake and drop of a waker. A `LocalLock` that is still held panics.
fn calling_back<T: 'static>(shared: T, scenario: fn(&T), call_back: fn(&T)) {
    let (shared, calls) = (Rc::new(shared), Rc::new(RefCell::new(Vec::new())));
    let (inner, noted) = (shared.clone(), calls.clone());
    let hook = move |call| {
        if matches!(call, WakerWake | WakerDrop) {
            noted.borrow_mut().push(call);
            call_back(&inner);
        }
    };
    with_hook(hook, || scenario(&shared));
    assert!(calls.borrow().contains(&WakerWake) && calls.borrow().contains(&WakerDrop));
}

#[test]
fn wakers_may_call_back_into_a_pool() {
    calling_back(Pool::<LocalLock>::with_lock(3), use_a_pool, |pool| {
        drop(pool.try_acquire(1));
        pool.set_limit(3);
    });
}

#[test]
fn wakers_may_call_back_into_a_limiter() {
    let bucket = TokenBucket::<_, LocalLock>::with_lock(Rate::per_second(1), 4, ByHand::default());
    calling_back(bucket, use_a_bucket, |bucket| bucket.set_burst(4));
    let window = StrictWindow::<_, LocalLock>::with_lock(Rate::per_second(3), ByHand::default());
    calling_back(window, use_a_window, |window| window.charge(0));
}

/// A clock that stands still, and panics at one of its readings.
struct FailsOnce(Cell<i32>);

impl Clock for FailsOnce {
    type Sleep = Pending<()>;

    fn now(&self) -> Instant {
        assert_ne!(self.0.replace(self.0.get() - 1), 0, "the clock failed");
        Instant::ZERO
    }

    fn sleep_until(&self, _: Instant) -> Pending<()> {
        pending()
    }
}

#[test]
fn a_keyed_waiter_is_granted_nothing_by_its_clocks_panic() {
    for good_readings in 0..4 {
        let (clock, task) = (FailsOnce(Cell::new(-1)), Task::default());
        let keyed = KeyedBuckets::new(1, |_: &u8| Quota::new(Rate::per_second(1), 1), &clock);
        assert_eq!(keyed.try_acquire(&0, 1), Ok(()));
        let mut waiter = Box::pin(keyed.acquire(&0, 1));
        clock.0.set(good_readings);
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| task.poll(waiter.as_mut()))).is_err());
        assert!(task.poll(waiter.as_mut()).is_pending(), "after {good_readings} readings");
    }
}
