//! What `semantics` and `decode` build a program with: names, registers and steps.

mod builder;
mod operation;
mod scope;
mod symbols;

pub use builder::{Builder, Decoded, Frame, Linked};
pub use operation::Operation;
pub use scope::{Scope, Symbol};
