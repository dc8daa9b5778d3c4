//! A simulated clock and executor, for tests that are instant, exact and repeatable.
//!
//! Time stands still while any task can run, and then jumps to the next deadline. A [`Sim`] has no global state, so
//! tests run side by side.
//!
//! ```
//! use core::time::Duration;
//! use paceline::{Clock, sim::Sim};
//!
//! let sim = Sim::new();
//! let clock = sim.clock();
//! let mut task = sim.spawn(async move {
//!     clock.sleep(Duration::from_secs(3600)).await;
//!     "an hour later"
//! });
//!
//! sim.run_for(Duration::from_secs(3599));
//! assert_eq!(task.try_take(), None);
//! assert_eq!(sim.run(task), Ok("an hour later"));
//! assert_eq!(sim.elapsed(), Duration::from_secs(3600));
//! ```

mod clock;
mod executor;
mod ready;
mod running;
mod task;
mod timers;

pub use clock::{SimClock, SimSleep};
pub use executor::{Sim, Stalled};
pub use task::{Spawner, Task};
