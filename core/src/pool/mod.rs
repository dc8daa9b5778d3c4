//! The pool module.
