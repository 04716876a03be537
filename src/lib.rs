//! What the programs in `examples/` share: reading and writing NumPy's files.

pub mod npy;

/// The manual's programs are compiled and run as tests.
#[cfg(doctest)]
#[doc = concat!(
    include_str!("../README.md"),
    include_str!("../docs/algorithms.md"),
    include_str!("../docs/cluster.md"),
    include_str!("../docs/guide.md"),
    include_str!("../docs/interop.md"),
    include_str!("../docs/library.md"),
    include_str!("../docs/recipes.md"),
    include_str!("../docs/safety.md"),
    include_str!("../docs/simulator.md")
)]
struct Manual;
