//! From a kernel's description to CUDA C. This crate is an implementation detail of `kernelsmith`,
//! and has no stable interface.
//!
//! Data flows one way. The macros describe a function as [`syntax`]. Lowering turns that into a [`Kernel`], which is
//! typed IR and what was proved about it. The runtime groups kernels into a [`fusion`], which runs as one pass. A
//! [`schedule`] lays that pass over a GPU's threads, and gives its CUDA C text. Nothing here does I/O.

#![forbid(unsafe_code)]

mod cuda;
mod effort;
pub mod encoding;
pub mod fusion;
pub mod geometry;
mod ir;
mod kernel;
mod lower;
pub mod operations;
pub mod point_reads;
mod reach;
pub mod row_reads;
pub mod schedule;
pub mod site;
pub mod syntax;
pub mod tuning;
pub mod types;

pub use ir::Section;
pub use kernel::{Kernel, MAX_RADIUS, Options, Parameter, Unsupported};
