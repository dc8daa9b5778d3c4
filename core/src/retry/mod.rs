//! The retry module.
