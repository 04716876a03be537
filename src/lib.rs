//! What the programs in `examples/` and `benches/` share: options, NumPy's files, random data and timing.

pub mod npy;
pub mod options;
pub mod random;
pub mod workload;
