//! What the programs in `examples/` and `benches/` share: options, NumPy's files, random data and timing.

pub mod npy;
pub mod options;
pub mod random;
pub mod workload;

/// The manual's programs are compiled and run as tests.
#[cfg(doctest)]
#[doc = concat!(
    include_str!("../README.md"),
    include_str!("../docs/guide.md"),
    include_str!("../docs/interop.md"),
    include_str!("../docs/library.md"),
    include_str!("../docs/safety.md"),
    include_str!("../docs/simulator.md")
)]
struct Manual;
