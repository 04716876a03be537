//! Ready kernels for [`kernelsmith`], written with its public API alone.
//!
//! They take what a kernel takes: plain values, arrays, views and expressions. They give a lazy
//! [`Expr`](kernelsmith::Expr), so they fuse with your own kernels and work inside [`iterate`](kernelsmith::iterate).
//! A bad argument is an error when that expression is used.
//!
//! ```
//! use kernelsmith::prelude::*;
//! use kernelsmith_kernels::reduce::{Over, max, mean};
//!
//! let x = Device::auto()?.array([2, 2], &[1.0, 3.0, 2.0, 8.0])?;
//! let centred = &x - mean(&x, Over::KeepAxis(1));
//! assert_eq!(max(centred, Over::All).value()?, 3.0);
//! # Ok::<(), kernelsmith::Error>(())
//! ```
//!
//! The meanings are NumPy's and SciPy's, but a result has the type of its input, and integer overflow follows Rust's
//! rules. Where adding in that type would lose digits, a function adds in a wider one and says so.

#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]

mod arguments;
pub mod distance;
pub mod filter;
pub mod histogram;
pub mod index;
pub mod linalg;
pub mod mask;
pub mod neighbours;
pub mod ops;
mod positions;
mod precision;
pub mod random;
pub mod reduce;
pub mod replay;
mod row_products;
pub mod sample;
pub mod segment;
pub mod small;
pub mod sort;
pub mod sparse;
