//! The observe module.
