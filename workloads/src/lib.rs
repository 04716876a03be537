//! The five workloads, and what it takes to time and check one on random data.
//!
//! The tour is this package's one example. It stands apart from the others so that a newcomer's first
//! build leaves out all that only they and the tests need.

pub mod add_one;
pub mod fdtd;
pub mod mahalanobis;
pub mod masks;
pub mod options;
pub mod random;
pub mod replay;
pub mod workload;

use workload::Make;

/// Each workload's name, and the function that sets it up on random data.
pub const ALL: [(&str, Make); 5] = [
    ("add_one", |device, size| Ok(Box::new(add_one::AddOne::random(device, size)?))),
    ("replay", |device, size| Ok(Box::new(replay::Replay::random(device, size)?))),
    ("fdtd", |device, size| {
        Ok(Box::new(fdtd::Fdtd::new(device, fdtd::Fdtd::shape(size), 20, fdtd::Edges::Symmetric)?))
    }),
    ("mahalanobis", |device, size| Ok(Box::new(mahalanobis::Mahalanobis::random(device, size)?))),
    ("masks", |device, size| Ok(Box::new(masks::Lookups::random(device, size, masks::Storage::Dense)?))),
];
