//! What the expansion of a kernel uses to learn its types, and to refuse code that it cannot see.

pub mod equality;
pub mod methods;
pub mod operators;
pub mod owners;
pub mod permitted;
pub mod probes;
pub mod rivals;
