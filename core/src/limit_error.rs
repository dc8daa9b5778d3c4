use core::fmt;

/// The size of a map, pool or reorder buffer cannot work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum LimitError {
    /// No job could ever start.
    ZeroLimit,
    /// No value could ever be held.
    ZeroWindow,
    /// The window could not hold the jobs that are meant to run.
    WindowBelowLimit {
        /// The window that was asked for.
        window: usize,
        /// The limit that it must reach.
        limit: usize,
    },
}

impl LimitError {
    pub(crate) const fn check_limit(limit: usize) -> Result<(), Self> {
        if limit == 0 { Err(Self::ZeroLimit) } else { Ok(()) }
    }

    #[track_caller]
    #[inline]
    pub(crate) const fn assert_limit(limit: usize) {
        assert!(limit != 0, "{}", Self::ZeroLimit.advice());
    }

    pub(crate) const fn advice(self) -> &'static str {
        match self {
            Self::ZeroLimit => "the limit is 0: it must be at least 1",
            Self::ZeroWindow => "the window is 0: it must be at least 1",
            Self::WindowBelowLimit { .. } => "the window must be at least the limit",
        }
    }
}

impl fmt::Display for LimitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::WindowBelowLimit { window, limit } = self {
            write!(f, "the window is {window} and the limit is {limit}: ")?;
        }
        f.write_str(self.advice())
    }
}

impl core::error::Error for LimitError {}
