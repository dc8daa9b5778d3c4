//! What the compiler lets users do with the public types, and what it refuses.

mod auto_traits;
mod compile_fail;
