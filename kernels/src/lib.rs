//! Ready kernels for [`kernelsmith`], written with its public API alone.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod positions;
pub mod random;
