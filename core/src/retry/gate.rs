//! What an attempt passes before it starts: nothing, or a limiter. Other crates cannot name these.

use core::convert::Infallible;
use core::mem;
use core::pin::Pin;
use core::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::Cause;
use crate::Limiter;

pub trait Gate<E> {
    type Refusal;

    fn poll_pass(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), Self::Refusal>>;

    /// Keeps the last failure for the final error, if this gate can end the retrying.
    fn keep(self: Pin<&mut Self>, cause: Cause<E>);

    /// Stops waiting, and gives back what was kept.
    fn abandon(self: Pin<&mut Self>) -> Cause<E>;
}

/// No limiter. It keeps no error across a delay, so the error need not be `Send` for the future to be.
#[derive(Debug)]
pub struct Open;

impl<E> Gate<E> for Open {
    type Refusal = Infallible;

    #[inline]
    fn poll_pass(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    #[inline]
    fn keep(self: Pin<&mut Self>, _: Cause<E>) {}

    #[inline]
    fn abandon(self: Pin<&mut Self>) -> Cause<E> {
        Cause::NotTried
    }
}

pin_project! {
    /// A limiter, whose future `A` is a parameter of its own so that the compiler can see when it is `Send`.
    #[derive(Debug)]
    pub struct Limited<'a, L: ?Sized, A, E> {
        limiter: &'a L,
        pub(super) cost: u64,
        last: Cause<E>,
        #[pin]
        acquire: Option<A>,
    }
}

impl<'a, L: ?Sized, A, E> Limited<'a, L, A, E> {
    pub(super) fn new(limiter: &'a L) -> Self {
        Self { limiter, cost: 1, last: Cause::NotTried, acquire: None }
    }
}

impl<'a, L, A, E> Gate<E> for Limited<'a, L, A, E>
where
    L: Limiter<Acquire<'a> = A> + ?Sized,
    A: Future<Output = Result<(), L::Error>>,
{
    type Refusal = L::Error;

    fn poll_pass(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), L::Error>> {
        let mut this = self.project();
        if this.acquire.is_none() {
            this.acquire.set(Some(L::acquire(this.limiter, *this.cost)));
        }
        let answer = ready!(this.acquire.as_mut().as_pin_mut().map_or(Poll::Pending, |acquire| acquire.poll(cx)));
        this.acquire.set(None);
        // The old error may hold something that the attempt needs, such as a connection.
        Poll::Ready(answer.map(|()| *this.last = Cause::NotTried))
    }

    fn keep(self: Pin<&mut Self>, cause: Cause<E>) {
        *self.project().last = cause;
    }

    fn abandon(self: Pin<&mut Self>) -> Cause<E> {
        let mut this = self.project();
        this.acquire.set(None);
        mem::replace(this.last, Cause::NotTried)
    }
}
