//! Arrays over memory and files that other code also uses.

mod cudarc;
mod host;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "npy")]
pub mod npy;
