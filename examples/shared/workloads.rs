//! The five example programs as modules, for the tour, the benchmarks and the tests.
#![allow(dead_code, reason = "each has a `main` of its own")]

#[path = "../add_one.rs"]
pub mod add_one;
#[path = "../fdtd.rs"]
pub mod fdtd;
#[path = "../mahalanobis.rs"]
pub mod mahalanobis;
#[path = "../masks.rs"]
pub mod masks;
#[path = "../replay.rs"]
pub mod replay;

use kernelsmith_workloads::workload::Make;

/// Each one's name, and how to set it up on random data.
pub const ALL: [(&str, Make); 5] = [
    ("add_one", |device, size| Ok(Box::new(add_one::AddOne::random(device, size)?))),
    ("replay", |device, size| Ok(Box::new(replay::Replay::random(device, size)?))),
    ("fdtd", |device, size| {
        Ok(Box::new(fdtd::Fdtd::new(device, fdtd::Fdtd::shape(size), 20, fdtd::Edges::Symmetric)?))
    }),
    ("mahalanobis", |device, size| Ok(Box::new(mahalanobis::Mahalanobis::random(device, size)?))),
    ("masks", |device, size| Ok(Box::new(masks::Lookups::random(device, size, masks::Storage::Dense)?))),
];
