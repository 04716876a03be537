//! A PTX interpreter behind a stand-in for NVIDIA's driver library.
//!
//! `scripts/simulate` builds this crate as `libcuda.so`. Calls enter through `driver`. A module's
//! text is parsed by `ptx`, and `decode` turns each kernel into a `program`, taking the meaning of
//! each instruction from `semantics`. Both build with `emit`. The `machine` runs programs a warp at
//! a time over `memory`.

mod card;
mod counts;
mod decode;
mod driver;
mod emit;
mod error;
mod lanes;
mod machine;
mod memory;
mod program;
mod ptx;
mod semantics;
mod settings;
