//! Tests of the simulator, through the real NVRTC and unmodified cudarc.
//!
//! Run them with `scripts/simulate cargo test -p kernelsmith-simulator`.

mod math;
mod programs;
mod support;
