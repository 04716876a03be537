//! The inner product of every pair of rows, which is the core of a matrix product.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::ops::cast;
use crate::precision::{is_f32, is_f64};

/// The sums of this many blocks are held in memory, and then added to the totals in one pass. It changes no result.
const BLOCKS_PER_PASS: usize = 4;

/// A float is rounded once for each term, because a fused multiply-add is also the fastest way. `F` is `T` itself.
#[pairwise(init = T::ZERO)]
fn float_products<F: Float, T: Number>(sum: T, x: T, y: T) -> T {
    cast(cast::<F, T>(x).mul_add(cast(y), cast(sum)))
}

#[pairwise(init = T::ZERO)]
fn integer_products<T: Number>(sum: T, x: T, y: T) -> T {
    x * y + sum
}

/// The choice is made out here because a GPU gives its largest tile only to a fold with very little code.
fn row_products<'a, T: Number>(x: Expr<'a, T>, y: Expr<'a, T>) -> Expr<'a, T> {
    if const { is_f64::<T>() } {
        float_products::on::<f64, T>(x, y)
    } else if const { is_f32::<T>() } {
        float_products::on::<f32, T>(x, y)
    } else {
        integer_products::on(x, y)
    }
}

/// Floats are added in order within each block of this many terms, and the blocks' sums are added in `f64`.
pub(crate) fn in_blocks<'a, T: Number>(x: Expr<'a, T>, y: Expr<'a, T>, block: usize) -> Result<Expr<'a, T>> {
    let whole = row_products(x.clone(), y.clone());
    let (is_empty, last) = (whole.shape()?.contains(&0), [x.shape()?.len() - 1, y.shape()?.len() - 1]);
    let depth = x.shape()?[last[0]];
    if depth <= block || !T::IS_FLOAT || is_empty {
        return Ok(whole);
    }
    let block_sums = |start: usize| {
        let terms = start..depth.min(start + block);
        // A fold that only stores its results is faster on the CPU than one with an addition fused after it.
        stored(row_products(x.slice_axis(last[0], terms.clone()), y.slice_axis(last[1], terms)))
    };
    let mut total = cast::on::<f64, T>(block_sums(0)?);
    for start in (block..depth).step_by(block) {
        if start.is_multiple_of(BLOCKS_PER_PASS * block) {
            total = stored(total)?;
        }
        total = add_block::on(total, block_sums(start)?);
    }
    Ok(cast::on(total))
}

/// The same matrices, which nothing that follows can fuse with. Changing an expression's shape always stores it.
fn stored<T: Element>(matrices: Expr<'_, T>) -> Result<Expr<'_, T>> {
    let shape = matrices.shape()?.to_vec();
    Ok(matrices.reshape([shape.iter().product()]).reshape(shape))
}

#[elementwise]
fn add_block<T: Number>(total: f64, block: T) -> f64 {
    total + cast::<f64, T>(block)
}
