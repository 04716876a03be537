//! Stable sorts along any axis.
//!
//! As in NumPy, NaN counts as larger than any number, all NaNs as equal, and the two zeros as equal. Equal elements keep
//! their order and their bits. To sort other values by a key, use [`Expr::sort_by_key`].
//!
//! ```
//! use kernelsmith::prelude::*;
//! use kernelsmith_kernels::sort::{argsort, sort};
//!
//! let x = Device::auto()?.array([2, 3], &[5, 1, 5, 9, 8, 7])?;
//! assert_eq!(sort(&x, 1).run()?.to_vec()?, [1, 5, 5, 7, 8, 9]);
//! assert_eq!(argsort(&x, 1).run()?.to_vec()?, [1, 0, 2, 2, 1, 0]);
//! # Ok::<(), kernelsmith::Error>(())
//! ```

use kernelsmith::prelude::*;

use crate::arguments::{axis_length, checked, shaped};

/// The elements in rising order along an axis.
///
/// # Errors
/// The expression fails if there is no such axis.
pub fn sort<'a, T: Scalar>(x: impl Operand<T> + 'a, axis: usize) -> Expr<'a, T> {
    checked(|| {
        let (x, shape) = shaped(x)?;
        axis_length("sort", &shape, axis)?;
        Ok(x.clone().sort_by_key(x, axis))
    })
}

/// The indices along an axis that put the elements in rising order. Those of equal elements rise.
///
/// # Errors
/// The expression fails if there is no such axis.
pub fn argsort<'a, T: Scalar>(x: impl Operand<T> + 'a, axis: usize) -> Expr<'a, usize> {
    checked(|| {
        let (x, shape) = shaped(x)?;
        axis_length("argsort", &shape, axis)?;
        Ok(x.device()?.positions(&shape, axis).sort_by_key(x, axis))
    })
}
