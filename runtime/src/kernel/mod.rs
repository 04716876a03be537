//! The kernel interface: what a macro's expansion implements, and what a kernel's own code uses.
//!
//! The loops here are generic, so rustc compiles them anew for each kernel, in its user's crate.
//! The registry keeps them as plain function pointers, which is all that the backends see.

pub mod combining;
pub mod entry;
pub mod folding;
pub mod hook;
pub mod pointwise;
pub mod processor;
pub mod race;
pub mod registry;
pub mod rules;
pub mod scanning;
pub mod scattering;
pub mod segmenting;
pub mod strands;
pub mod tap;
pub mod team;
pub mod unwind;
pub mod view;
pub mod window;
