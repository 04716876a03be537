//! From a kernel's description to CUDA C. This crate is an implementation detail of `kernelsmith`,
//! and has no stable interface.
//!
//! Data flows one way: [`syntax`] (what the macros saw), a [`Kernel`] (typed IR and what was proved
//! about it), a [`fusion`] of kernels, a [`schedule`], and CUDA C text. Nothing here does I/O.

#![forbid(unsafe_code)]

mod cuda;
pub mod encoding;
pub mod fusion;
pub mod geometry;
mod ir;
mod kernel;
mod lower;
pub mod operations;
mod reach;
pub mod schedule;
pub mod site;
pub mod syntax;
pub mod tuning;
pub mod types;

pub use kernel::{Kernel, MAX_RADIUS, Options, Parameter, Unsupported};
