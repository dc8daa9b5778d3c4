//! The wait module.
