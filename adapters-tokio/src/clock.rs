use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll};
use std::time::Duration;

use paceline::{Clock, Instant};
use pin_project_lite::pin_project;
use tokio::time;

/// The moment of the first reading in this process, so that all `TokioClock`s agree.
static ANCHOR: LazyLock<time::Instant> = LazyLock::new(|| std::time::Instant::now().into());

/// What the clock reads at [`ANCHOR`]. It is not zero, since a runtime that was paused earlier reads less.
const AT_ANCHOR: Instant = Instant::from_nanos(24 * 60 * 60 * 1_000_000_000);

/// The last moment before the clock reads [`Instant::NEVER`], if tokio can count that far.
static LAST: LazyLock<Option<time::Instant>> = LazyLock::new(|| to_tokio(Instant::NEVER - Duration::from_nanos(1)));

/// Tokio's time and timers. It follows `tokio::time::pause`.
///
/// It can be made and read anywhere, in a `static` too. Waiting on it needs a runtime with time enabled, and
/// panics as tokio's own sleep does if there is none or it has shut down.
///
/// Paused time belongs to one runtime, and code outside it reads the real time. So a test that pauses time should make
/// its own limiter, and use it only inside that runtime.
///
/// ```
/// use std::time::Duration;
/// use paceline::Clock;
/// use paceline_tokio::TokioClock;
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// let clock = TokioClock::new();
/// let start = clock.now();
/// clock.sleep(Duration::from_secs(60)).await;
/// assert_eq!(clock.now() - start, Duration::from_secs(60));
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct TokioClock;

impl TokioClock {
    /// The clock of whichever runtime it is used on.
    pub const fn new() -> Self {
        Self
    }
}

impl Clock for TokioClock {
    type Sleep = TokioSleep;

    #[inline]
    fn now(&self) -> Instant {
        let (anchor, now) = (*ANCHOR, time::Instant::now());
        match now.checked_duration_since(anchor) {
            Some(after) => AT_ANCHOR + after,
            None => AT_ANCHOR - (anchor - now),
        }
    }

    #[inline]
    fn sleep_until(&self, deadline: Instant) -> TokioSleep {
        TokioSleep { deadline: to_tokio(deadline), just_set: false, timer: None }
    }

    #[inline]
    fn sleep(&self, span: Duration) -> TokioSleep {
        // The same as `sleep_until(now + span)`, without converting to this clock's instants and back.
        let deadline =
            time::Instant::now().checked_add(span).filter(|&deadline| LAST.is_none_or(|last| deadline <= last));
        TokioSleep { deadline, just_set: !span.is_zero(), timer: None }
    }

    /// Tokio rounds a deadline up to a millisecond, and then its wait for the operating system as well.
    fn slack(&self) -> Duration {
        Duration::from_millis(2)
    }
}

/// `deadline` as tokio counts it, unless it never comes.
#[inline]
fn to_tokio(deadline: Instant) -> Option<time::Instant> {
    match deadline {
        Instant::NEVER => None,
        // A moment before the system's own origin has passed.
        _ if deadline < AT_ANCHOR => Some(ANCHOR.checked_sub(AT_ANCHOR - deadline).unwrap_or_else(time::Instant::now)),
        _ => ANCHOR.checked_add(deadline - AT_ANCHOR),
    }
}

pin_project! {
    /// The sleep of a [`TokioClock`]. Dropping it cancels the timer.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless awaited"]
    pub struct TokioSleep {
        // `None` if it never comes.
        deadline: Option<time::Instant>,
        // The deadline was ahead when the clock was read for it, so the first poll need not read it again.
        just_set: bool,
        // Made on the first poll, because making one needs a runtime.
        #[pin]
        timer: Option<time::Sleep>,
    }
}

impl Future for TokioSleep {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut this = self.project();
        let Some(deadline) = *this.deadline else { return Poll::Pending };
        // Tokio's timer stays pending past its deadline until the next tick, and for as long as the task's budget is
        // spent, which would let a busy job outlive its timeout. Nor does `is_elapsed` tell: shutdown sets it too.
        if !std::mem::take(this.just_set) && time::Instant::now() >= deadline {
            return Poll::Ready(());
        }
        if this.timer.is_none() {
            this.timer.set(Some(time::sleep_until(deadline)));
        }
        this.timer.as_pin_mut().map_or(Poll::Pending, |timer| timer.poll(cx))
    }
}
