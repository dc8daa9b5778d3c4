use alloc::boxed::Box;
use alloc::sync::Arc;
use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use super::{Clock, Instant};
use crate::debug::debug_by_name;

/// Any clock behind one type, for a library that wants no type parameter. Each sleep costs one allocation.
///
/// ```
/// use paceline::{DynClock, sim::Sim};
///
/// struct Client {
///     clock: DynClock,
/// }
///
/// let client = Client { clock: DynClock::new(Sim::new().clock()) };
/// ```
#[derive(Clone)]
pub struct DynClock(Arc<dyn Clock<Sleep = DynSleep> + Send + Sync>);

impl DynClock {
    /// Hides the type of `clock`.
    pub fn new(clock: impl Clock<Sleep: Send> + Send + Sync + 'static) -> Self {
        Self(Arc::new(Boxing(clock)))
    }
}

/// Makes a clock's sleeps all one type.
struct Boxing<C>(C);

macro_rules! clock_in_field {
    ([$($generics:tt)*] $wrapper:ty, $erase:expr) => {
        impl<$($generics)*> Clock for $wrapper {
            type Sleep = DynSleep;

            fn now(&self) -> Instant {
                self.0.now()
            }

            fn sleep_until(&self, deadline: Instant) -> DynSleep {
                $erase(self.0.sleep_until(deadline))
            }

            fn slack(&self) -> Duration {
                self.0.slack()
            }

            fn next_seed(&self) -> Option<u64> {
                self.0.next_seed()
            }
        }
    };
}

clock_in_field!([C: Clock<Sleep: Send + 'static>] Boxing<C>, |sleep| DynSleep(Box::pin(sleep)));
clock_in_field!([] DynClock, core::convert::identity);

debug_by_name!([] DynClock);

/// The sleep of a [`DynClock`]. Dropping it cancels the timer.
#[must_use = "futures do nothing unless awaited"]
pub struct DynSleep(Pin<Box<dyn Future<Output = ()> + Send>>);

impl Future for DynSleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(cx)
    }
}

debug_by_name!([] DynSleep);
