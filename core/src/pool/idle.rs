use core::pin::Pin;
use core::task::{Context, Poll};

use pin_project_lite::pin_project;

use super::state::{IDLE_LANE, Ticket};
use super::{Pool, PoolWaiter};
use crate::debug::debug_by_name;
use crate::wait::{DefaultLock, Lock};

pin_project! {
    /// The future of [`Pool::idle`]. It ends if the pool is idle at any moment from its first poll on. Dropping it
    /// changes nothing.
    #[must_use = "futures do nothing unless awaited"]
    pub struct PoolIdle<'a, L: Lock = DefaultLock> {
        pool: &'a Pool<L>,
        #[pin]
        waiter: PoolWaiter<'a, L>,
    }
}

impl<'a, L: Lock> PoolIdle<'a, L> {
    pub(super) fn new(pool: &'a Pool<L>) -> Self {
        Self { pool, waiter: PoolWaiter::new(&pool.list, Ticket::Lull(0)) }
    }
}

impl<L: Lock> Future for PoolIdle<'_, L> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        this.waiter.with(|state, place| {
            if place.own().answer().is_some() {
                return Poll::Ready(());
            }
            if !place.is_queued() {
                this.pool.shortcut.shut(state);
                if state.is_idle(place) {
                    this.pool.shortcut.reopen(state, place);
                    return Poll::Ready(());
                }
                *place.own() = Ticket::Lull(state.lulls);
            }
            place.wait(IDLE_LANE, cx.waker());
            Poll::Pending
        })
    }
}

debug_by_name!([L: Lock] PoolIdle<'_, L>);
