//! Clusters against one process. Each test starts itself again under `mpiexec`, so run them with `scripts/test-cluster`.

#[macro_use]
mod launch;

mod arrays;
mod cuda_aware;
mod failures;
mod files;
mod indexing;
mod kernels;
mod messages;
mod programs;
mod rounds;
