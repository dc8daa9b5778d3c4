//! The floor for a `Stream` whose jobs share the task's waker. It keeps no order, and lets slots stand empty.
//!
//! Whoever took the last result may have awaited something else since, and so used up a wake that was meant for a job.
//! The stream can therefore wait only after polling every job in the same call.

#![no_std]
#![no_main]

use core::pin::{Pin, pin};
use core::task::Poll;

use bench::{JOBS, LIMIT, job};
#[cfg(feature = "for-each")]
use futures_util::StreamExt;
use futures_util::stream::poll_fn;

bench::image!({
    let (mut slots, mut ids, mut index) = (pin!([const { None }; LIMIT]), 0..JOBS, 0);
    bench::all_arrive!(poll_fn(|cx| {
        let mut idle = Poll::Ready(None);
        for _ in 0..LIMIT {
            index = (index + 1) % LIMIT;
            // SAFETY: a pinned array pins its elements, and none is reached in any other way.
            let mut slot: Pin<&mut Option<_>> = unsafe { slots.as_mut().map_unchecked_mut(|slots| &mut slots[index]) };
            if slot.is_none() {
                slot.set(ids.next().map(job));
            }
            match slot.as_mut().as_pin_mut().map(|job| job.poll(cx)) {
                Some(Poll::Ready(id)) => {
                    slot.set(None);
                    return Poll::Ready(Some(id));
                }
                Some(Poll::Pending) => idle = Poll::Pending,
                None => {}
            }
        }
        idle
    }))
});
