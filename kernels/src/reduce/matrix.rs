//! Products of vectors and matrices.

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};

use super::{Over, sum};
use crate::arguments::{checked, shaped};
use crate::ops::{cast, multiply};
use crate::precision::is_half;
use crate::row_products::in_blocks;

/// The number of terms that a matrix product adds one after another. It is part of the documented order.
///
/// Rounding errors grow with it. A shorter block would spend more of its time on the running totals.
const BLOCK: usize = 1024;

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
///
/// # Order
/// Every device adds in the same order. `f16` and `bf16` are multiplied and added as `f32`, and only the result is
/// rounded to their type. If either operand is a vector, the products are added by [`sum`]. Otherwise, for floats:
///
/// 1. The terms are cut into blocks of 1,024, and the last block may be shorter.
/// 2. Each block is added in order, starting from 0, with one fused multiply-add for each term.
/// 3. The blocks' sums are added in order in `f64`, and that total is rounded to the elements' type.
///
/// Integers are added in order, in their own type.
pub fn dot<'a, T: Number>(a: impl Operand<T> + 'a, b: impl Operand<T> + 'a) -> Expr<'a, T> {
    if const { is_half::<T>() } {
        return cast::on(checked(|| products(cast::on::<f32, T>(a), cast::on::<f32, T>(b))));
    }
    checked(|| products(Expr::new(a), Expr::new(b)))
}

fn products<'a, T: Number>(a: Expr<'a, T>, b: Expr<'a, T>) -> Result<Expr<'a, T>> {
    let ((a, a_shape), (b, b_shape)) = (shaped(a)?, shaped(b)?);
    let (Some((&depth, a_rest)), Some(&columns)) = (a_shape.split_last(), b_shape.last()) else {
        return Ok(multiply::on(a, b));
    };
    let b_axis = b_shape.len().saturating_sub(2);
    if b_shape[b_axis] != depth {
        let message = format!("`dot` needs the last axis of {a_shape:?} to be as long as axis {b_axis} of {b_shape:?}");
        return Err(Error::shape(message, &[&a_shape, &b_shape]));
    }
    if b_shape.len() == 1 {
        return Ok(sum(multiply::on(a, b), Over::Axis(a_rest.len())));
    }
    if a_rest.is_empty() {
        return Ok(sum(multiply::on(a.insert_axis(1), b), Over::Axis(b_axis)));
    }
    let (rows, matrices) = (a_rest.iter().product(), b_shape[..b_axis].iter().product());
    let stack = b.reshape([matrices, depth, columns]).swap_axes(1, 2);
    // The columns of one matrix can be read where they lie, and those of several must be copied into one table.
    let table = if matrices == 1 { stack.index_axis(0, 0) } else { stack.reshape([matrices * columns, depth]) };
    let products = in_blocks(a.reshape([rows, depth]), table, BLOCK)?;
    Ok(products.reshape([a_rest, &b_shape[..b_axis], &[columns]].concat()))
}
