//! What the expansion of a kernel uses to learn its types, and to refuse code that it cannot see.

pub mod methods;
pub mod permitted;
pub mod probes;
