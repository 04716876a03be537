//! Tests of the simulator, through the real NVRTC and unmodified cudarc.
//!
//! Run them with `scripts/simulate cargo test -p kernelsmith-simulator`.

mod child;
mod entry_points;
mod graphs;
mod instructions;
mod launch_checks;
mod math;
mod memory_checks;
mod nan;
mod options;
mod pointers;
mod programs;
mod report;
mod rounding;
mod streams;
mod support;
mod thread_checks;
