//! The runtime under stress. These tests use the CPU and the simulator side by side, so run them as
//! `scripts/simulate cargo test --test stress`.

mod cache;
mod child;
mod diagnostics;
mod driver_failures;
mod faults;
mod forms;
mod graphs;
mod installation;
mod kernels;
mod limits;
mod offsets;
mod oracle;
mod own_cudarc;
mod panic_hooks;
mod random;
mod resources;
mod threads;
mod time_blocks;
mod tuning;
