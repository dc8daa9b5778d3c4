//! One caller's wait at a gate: its place in line and its timer.

use core::pin::Pin;
use core::task::{Context, Poll};

use pin_project_lite::pin_project;

use super::gate::{Gate, GateWaiter};
use super::line::{Answer, Request};
use super::meter::Meter;
use crate::{AcquireError, Clock, Instant, Lock, TryAcquireError};

pin_project! {
    /// A wait for tokens, which the public futures wrap.
    pub(super) struct Wait<'a, M: Meter, C: Clock, L: Lock> {
        gate: &'a Gate<M, L>,
        clock: &'a C,
        cost: M::Cost,
        longest: u64,
        holds: bool,
        // Made only when the line is needed, since that is most of the cost of a free token.
        #[pin]
        in_line: Option<InLine<'a, M, C, L>>,
    }

    impl<M: Meter, C: Clock, L: Lock> PinnedDrop for Wait<'_, M, C, L> {
        #[inline]
        fn drop(this: Pin<&mut Self>) {
            let this = this.project();
            if let Some(in_line) = this.in_line.as_pin_mut() {
                this.gate.cancel(in_line.project().waiter, *this.clock);
            }
        }
    }
}

pin_project! {
    struct InLine<'a, M: Meter, C: Clock, L: Lock> {
        request: Request,
        #[pin]
        timer: Option<C::Sleep>,
        #[pin]
        waiter: GateWaiter<'a, M, L>,
    }
}

impl<'a, M: Meter, C: Clock, L: Lock> Wait<'a, M, C, L> {
    /// It accepts a wait of `longest` nanoseconds. If it `holds` its tokens, they start to age only when released.
    #[inline]
    pub(super) fn new(gate: &'a Gate<M, L>, clock: &'a C, cost: M::Cost, longest: u64, holds: bool) -> Self {
        Self { gate, clock, cost, longest, holds, in_line: None }
    }

    /// Polls a wait that may be too long for its caller.
    #[inline]
    pub(super) fn poll_within(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), TryAcquireError>> {
        self.poll_answer(cx).outcome().map_or(Poll::Pending, Poll::Ready)
    }

    /// Polls a wait that accepts any turn.
    #[inline]
    pub(super) fn poll_patiently(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), AcquireError>> {
        match self.poll_answer(cx) {
            Answer::Granted => Poll::Ready(Ok(())),
            Answer::Refused(error) => Poll::Ready(Err(error)),
            _ => Poll::Pending,
        }
    }

    /// Whether the line has granted the tokens since this was last asked.
    pub(super) fn take_grant(self: Pin<&mut Self>) -> bool {
        let in_line = self.project().in_line.as_pin_mut();
        in_line.is_some_and(|in_line| core::mem::take(&mut in_line.project().request.granted))
    }

    #[inline]
    fn poll_answer(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Answer {
        if self.in_line.is_none() && self.gate.ask_briefly(self.cost, self.holds, self.clock) == Some(Ok(())) {
            return Answer::Granted;
        }
        self.poll_in_line(cx)
    }

    fn poll_in_line(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Answer {
        let mut this = self.project();
        if this.in_line.is_none() {
            let request = Request::new(*this.longest, *this.holds);
            this.in_line.set(Some(InLine { request, timer: None, waiter: this.gate.waiter(*this.cost) }));
        }
        let Some(mut in_line) = this.in_line.as_pin_mut().map(InLine::project) else { return Answer::Again };
        let answer = this.gate.poll(in_line.waiter, in_line.request, cx.waker(), *this.clock);
        let Answer::Wait(due) = answer else {
            in_line.timer.set(None);
            return answer;
        };
        if in_line.timer.is_none() || in_line.request.looks.next != due {
            in_line.request.looks.next = due;
            in_line.timer.set(Some(this.clock.sleep_until(Instant::from_nanos(due))));
        }
        if in_line.timer.as_mut().as_pin_mut().is_some_and(|timer| timer.poll(cx).is_ready()) {
            // Looking again in this poll would not show that the executor has run the others.
            in_line.timer.set(None);
            cx.waker().wake_by_ref();
        }
        answer
    }
}
