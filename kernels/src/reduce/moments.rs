//! The mean and the variance.

use kernelsmith::AnyFloat;
use kernelsmith::prelude::*;

use super::{Over, total};
use crate::arguments::{checked, shaped};
use crate::ops::cast;
use crate::precision::is_half;

/// The sum divided by the number of elements. The mean of no elements is NaN.
///
/// `f16` and `bf16` are added and divided in `f32`, and only the result is rounded to their type.
pub fn mean<'a, T: AnyFloat>(x: impl Operand<T> + 'a, over: Over) -> Expr<'a, T> {
    #[elementwise]
    fn half_mean<T: AnyFloat>(sum: f32, count: usize) -> T {
        cast(sum / count as f32)
    }
    checked(|| {
        let (x, shape) = shaped(x)?;
        let count = over.count("mean", &shape)?;
        Ok(if is_half::<T>() {
            half_mean::on(over.apply(total::on(cast::on::<f32, T>(x))), count)
        } else {
            quotient::on(over.apply(total::on(x)), cast::<T, _>(count))
        })
    })
}

/// `ops::divide` takes only `f32` and `f64`.
#[elementwise]
fn quotient<T: AnyFloat>(sum: T, count: T) -> T {
    sum / count
}

/// The sum of squared distances from the mean, divided by the number of elements less `ddof`.
///
/// `ddof` is 0 for a population, and 1 for a sample. If it leaves no elements, the result is infinite or NaN.
///
/// A first pass finds the mean. A second adds the deviations from it in `f64`, and corrects for the rounding of that
/// mean. So a large offset does not cancel the digits that matter.
pub fn variance<'a, T: AnyFloat>(x: impl Operand<T> + 'a, over: Over, ddof: usize) -> Expr<'a, T> {
    checked(|| {
        let (x, shape) = shaped(x)?;
        let count = over.count("variance", &shape)?;
        let centre = mean(x.clone(), over.kept());
        let sums = over.apply(total_of_pairs::on(deviation_and_square::on(x, centre)));
        Ok(corrected_variance::on(sums, count as f64, count.saturating_sub(ddof) as f64))
    })
}

#[elementwise]
fn deviation_and_square<T: AnyFloat>(x: T, centre: T) -> (f64, f64) {
    let deviation = cast::<f64, T>(x) - cast::<f64, T>(centre);
    (deviation, deviation * deviation)
}

#[reduction(identity = (0.0, 0.0))]
fn total_of_pairs(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0 + b.0, a.1 + b.1)
}

/// A centre that misses the mean by `e` adds `count * e²` to the squares, and the deviations then add up to
/// `count * e`.
#[elementwise]
fn corrected_variance<T: AnyFloat>((deviations, squares): (f64, f64), count: f64, freedom: f64) -> T {
    let excess = deviations * (deviations / count);
    let corrected = if squares.is_finite() { (squares - excess).max(0.0) } else { squares };
    cast(corrected / freedom)
}
