//! Products of vectors and matrices.

use std::ops::Range;

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};

use super::{Over, sum};
use crate::arguments::{checked, shaped};
use crate::ops::{cast, multiply};
use crate::precision::{is_f32, is_f64, is_half};

/// The number of terms that a matrix product adds one after another. It is part of the documented order.
///
/// Rounding errors grow with it. A shorter block would spend more of its time on the running totals.
const BLOCK: usize = 1024;
/// The sums of this many blocks are held in memory, and then added to the totals in one pass. It changes no result.
const BLOCKS_PER_PASS: usize = 4;

/// A float is rounded once for each term, because a fused multiply-add is also the fastest way.
#[pairwise(init = T::ZERO)]
fn row_products<T: Number>(sum: T, x: T, y: T) -> T {
    if is_f64::<T>() {
        cast(cast::<f64, T>(x).mul_add(cast(y), cast(sum)))
    } else if is_f32::<T>() {
        cast(cast::<f32, T>(x).mul_add(cast(y), cast(sum)))
    } else {
        x * y + sum
    }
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
    let products = matrix_product(a.reshape([rows, depth]), b.reshape([matrices, depth, columns]))?;
    Ok(products.reshape([a_rest, &b_shape[..b_axis], &[columns]].concat()))
}

/// Shapes `(rows, depth)` and `(matrices, depth, columns)` give `(rows, matrices * columns)`.
fn matrix_product<'a, T: Number>(a: Expr<'a, T>, b: Expr<'a, T>) -> Result<Expr<'a, T>> {
    let (depth, shape) = (a.shape()?[1], [a.shape()?[0], b.shape()?[0] * b.shape()?[2]]);
    if depth <= BLOCK || !T::IS_FLOAT || shape.contains(&0) {
        return Ok(row_products::on(a, parts_of_columns(&b, 0..depth)?));
    }
    let block_sums = |start: usize| -> Result<_> {
        let terms = start..depth.min(start + BLOCK);
        // A fold that only stores its results is faster on the CPU than one with an addition fused after it.
        stored(row_products::on(a.slice_axis(1, terms.clone()), parts_of_columns(&b, terms)?))
    };
    let mut total = cast::on::<f64, T>(block_sums(0)?);
    for start in (BLOCK..depth).step_by(BLOCK) {
        if start.is_multiple_of(BLOCKS_PER_PASS * BLOCK) {
            total = stored(total)?;
        }
        total = add_block::on(total, block_sums(start)?);
    }
    Ok(cast::on(total))
}

/// The same matrix, which nothing that follows can fuse with. Changing an expression's shape always stores it.
fn stored<T: Element>(matrix: Expr<'_, T>) -> Result<Expr<'_, T>> {
    let shape = matrix.shape()?.to_vec();
    Ok(matrix.reshape([shape[0] * shape[1]]).reshape(shape))
}

#[elementwise]
fn add_block<T: Number>(total: f64, block: T) -> f64 {
    total + cast::<f64, T>(block)
}

/// The elements that belong to some of the terms, from each column of each matrix in a stack. The columns become rows,
/// which is how a pairwise fold takes them.
fn parts_of_columns<'a, T: Element>(stack: &Expr<'a, T>, terms: Range<usize>) -> Result<Expr<'a, T>> {
    let shape = [stack.shape()?[0] * stack.shape()?[2], terms.len()];
    Ok(stack.slice_axis(1, terms).swap_axes(1, 2).reshape(shape))
}
