//! Linear algebra.

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};

use crate::arguments::{checked, shaped};
use crate::ops::cast;
use crate::precision::{is_f32, is_half};
use crate::reduce::{Over, sum};
use crate::row_products::in_blocks;

/// The most terms that are added one after another in `f32`. It is part of the documented order.
const BLOCK: usize = 8192;

/// NumPy's `matmul`: the product of the matrices in the last two axes. Any axes before those are a batch, and broadcast.
///
/// A vector on the left is one row, and a vector on the right is one column, and the result lacks that axis.
///
/// Either operand may be a view with any strides, such as a transpose, and is read where it lies. Elementwise work on
/// the result is fused, so a product with a bias and an activation is one pass, and one launch on a GPU.
///
/// ```
/// # use kernelsmith::prelude::*;
/// # use kernelsmith_kernels::linalg::matmul;
/// let device = Device::auto()?;
/// let (inputs, weights) = (device.array([2, 1, 2], &[1, 2, 3, 4])?, device.array([2, 2], &[1, 10, 0, -1])?);
/// let layer = matmul(&inputs, weights.t()) + 100;
/// assert_eq!(layer.run()?.to_vec()?, [121, 98, 143, 96]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
///
/// # Order
/// Every device adds the terms of each element in order, starting from 0, with one fused multiply-add for each float.
/// `f16` and `bf16` are multiplied and added as `f32`, and only the result is rounded to their type.
///
/// An `f32` sum of over 8,192 terms would drift, so it is cut into blocks of that many. Each block is then a pass of its
/// own, and the blocks' sums are added in order in `f64`. If either operand is a vector, the products are added by
/// [`sum`].
///
/// # Errors
/// The expression fails if an operand has rank 0, if the rows of `a` are not as long as the columns of `b`, or if the
/// batches do not broadcast.
pub fn matmul<'a, T: Number>(a: impl Operand<T> + 'a, b: impl Operand<T> + 'a) -> Expr<'a, T> {
    if const { is_half::<T>() } {
        return cast::on(checked(|| products(cast::on::<f32, T>(a), cast::on::<f32, T>(b))));
    }
    checked(|| products(Expr::new(a), Expr::new(b)))
}

fn products<'a, T: Number>(a: Expr<'a, T>, b: Expr<'a, T>) -> Result<Expr<'a, T>> {
    let ((a, a_shape), (b, b_shape)) = (shaped(a)?, shaped(b)?);
    let refusal = |needed: &str| {
        let message = format!("`matmul` needs {needed}, and was given shapes {a_shape:?} and {b_shape:?}");
        Err(Error::shape(message, &[&a_shape, &b_shape]))
    };
    let (a_rank, b_rank) = (a_shape.len(), b_shape.len());
    let (Some(row), Some(column)) = (a_shape.last(), b_shape.get(b_rank.saturating_sub(2))) else {
        return refusal("vectors or matrices");
    };
    if row != column {
        return refusal("rows on the left that are as long as the columns on the right");
    }
    let mut batches = a_shape.iter().rev().zip(b_shape.iter().rev()).skip(2);
    if batches.any(|(left, right)| left != right && *left != 1 && *right != 1) {
        return refusal("leading axes that broadcast");
    }
    match (a_rank, b_rank) {
        (_, 1) => Ok(sum(a * b, Over::Axis(a_rank - 1))),
        (1, _) => Ok(sum(a.insert_axis(1) * b, Over::Axis(b_rank - 2))),
        _ => in_blocks(a, b.swap_axes(b_rank - 2, b_rank - 1), if is_f32::<T>() { BLOCK } else { usize::MAX }),
    }
}
