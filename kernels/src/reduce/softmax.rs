//! Turns scores into probabilities.

use kernelsmith::prelude::*;
use kernelsmith::{AnyFloat, math};

use super::{greatest, total};
use crate::ops::cast;
use crate::precision::is_f64;

/// `exp(x)`, scaled to sum to 1 along an axis. The greatest element is subtracted first, so nothing overflows.
///
/// `f16` and `bf16` are computed in `f32`, and only the results are rounded to their type.
pub fn softmax<'a, T: AnyFloat>(x: impl Operand<T> + 'a, axis: usize) -> Expr<'a, T> {
    let x = Expr::new(x);
    if const { is_f64::<T>() } { softmax_in::<f64, T>(x, axis) } else { softmax_in::<f32, T>(x, axis) }
}

fn softmax_in<Wide: Float, T: AnyFloat>(x: Expr<'_, T>, axis: usize) -> Expr<'_, T> {
    let weights = shifted_exp::on::<Wide, T>(x.clone(), greatest::on(x).keep_axis(axis));
    share::on(weights.clone(), total::on(weights).keep_axis(axis))
}

#[elementwise]
fn shifted_exp<Wide: Float, T: AnyFloat>(x: T, greatest: T) -> Wide {
    math::exp(cast::<Wide, T>(x) - cast::<Wide, T>(greatest))
}

#[elementwise]
fn share<Wide: Float, T: AnyFloat>(weight: Wide, total: Wide) -> T {
    cast(weight / total)
}
