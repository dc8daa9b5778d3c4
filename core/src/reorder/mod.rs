//! Putting numbered values back in order.

mod buffer;
pub(crate) mod ring;

#[cfg(feature = "alloc")]
pub use buffer::ReorderBuffer;
pub use buffer::{InlineReorderBuffer, InsertError, InsertErrorKind, ReorderBufferIn};
