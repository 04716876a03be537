//! Products of vectors and matrices.

use kernelsmith::Error;
use kernelsmith::prelude::*;

use super::{Over, sum};
use crate::arguments::{checked, shaped};
use crate::ops::{cast, multiply};

/// With one rounding for `f32` and `f64`, where that is also one instruction.
#[pairwise(init = T::ZERO)]
pub(crate) fn row_products<T: Number>(sum: T, x: T, y: T) -> T {
    // A constant that tells the types apart, so each compiler keeps only one branch.
    let tenth = cast::<f64, T>(cast::<T, f64>(0.1));
    if tenth == 0.1 {
        cast(cast::<f64, T>(x).mul_add(cast(y), cast(sum)))
    } else if tenth == 0.1f32 as f64 {
        cast(cast::<f32, T>(x).mul_add(cast(y), cast(sum)))
    } else {
        x * y + sum
    }
}

#[gather]
fn element<T: Element>(matrix: usize, row: usize, column: usize, matrices: View<T, 3>) -> T {
    matrices[[matrix, row, column]]
}

/// NumPy's `dot`: the sum of products over the last axis of `a` and the last but one of `b`, or its only one.
///
/// That is the inner product of vectors, and the product of matrices. If either has rank 0, it is [`multiply`].
///
/// ```
/// # use kernelsmith::prelude::*;
/// # use kernelsmith_kernels::reduce::dot;
/// let a = Device::auto()?.array([2, 2], &[1, 2, 3, 4])?;
/// assert_eq!(dot(&a, &a).run()?.to_vec()?, [7, 10, 15, 22]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub fn dot<'a, T: Number>(a: impl Operand<T> + 'a, b: impl Operand<T> + 'a) -> Expr<'a, T> {
    checked(|| {
        let ((a, a_shape), (b, b_shape)) = (shaped(a)?, shaped(b)?);
        let (Some((&depth, a_rest)), Some(&columns)) = (a_shape.split_last(), b_shape.last()) else {
            return Ok(multiply::on(a, b));
        };
        let b_axis = b_shape.len().saturating_sub(2);
        if b_shape[b_axis] != depth {
            let message =
                format!("`dot` needs the last axis of {a_shape:?} to be as long as axis {b_axis} of {b_shape:?}");
            return Err(Error::shape(message, &[&a_shape, &b_shape]));
        }
        if b_shape.len() == 1 {
            return Ok(sum(multiply::on(a, b), Over::Axis(a_rest.len())));
        }
        if a_rest.is_empty() {
            return Ok(sum(multiply::on(a.reshape([depth, 1]), b), Over::Axis(b_axis)));
        }
        let (device, matrices) = (b.device()?, b_shape[..b_axis].iter().product());
        let along = |axis| device.positions([matrices, columns, depth], axis);
        let transposed = element::on(along(0), along(2), along(1), b.reshape([matrices, depth, columns]));
        let rows = a.reshape([a_rest.iter().product(), depth]);
        let products = row_products::on(rows, transposed.reshape([matrices * columns, depth]));
        Ok(products.reshape([a_rest, &b_shape[..b_axis], &[columns]].concat()))
    })
}
