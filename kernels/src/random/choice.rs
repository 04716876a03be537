//! Draws indices in proportion to their weights.

use kernelsmith::Error;
use kernelsmith::prelude::*;

use super::{Key, uniforms};
use crate::arguments::{checked, shaped};
use crate::index::{Side, insertion_point};
use crate::ops::cast;
use crate::reduce::{cumulative_sum, greatest};

/// An index into `weights` at each position of a shape, drawn independently and so with repeats.
///
/// Each index is drawn in proportion to its weight, and one whose weight is 0 is never drawn. The weights may be
/// integers or floats of any width, and need not sum to 1. They are added in `f64`, so a weight under about 2⁻⁵³ of the
/// total counts as 0. A draw uses [`uniform`](super::uniform), with its place in row-major order as the index.
///
/// ```
/// # use kernelsmith::prelude::*;
/// # use kernelsmith_kernels::random::{Key, choice};
/// let weights = Device::auto()?.array([3], &[1.0f32, 0.0, 3.0])?;
/// let draws = choice(&weights, [100], Key::new(7)).run()?.to_vec()?;
/// assert!(draws.contains(&0) && !draws.contains(&1) && draws.contains(&2));
/// # Ok::<(), kernelsmith::Error>(())
/// ```
///
/// # Errors
/// The expression fails unless `weights` has one axis and at least one element. It is a fault if a weight is negative,
/// infinite or NaN, or if all of them are 0.
pub fn choice<'a, T: Number>(
    weights: impl Operand<T> + 'a,
    shape: impl AsRef<[usize]>,
    key: impl Operand<Key> + 'a,
) -> Expr<'a, usize> {
    checked(|| {
        let (weights, weights_shape) = shaped(weights)?;
        if weights_shape.len() != 1 || weights_shape[0] == 0 {
            let message = format!("`choice` needs a row of at least one weight, and was given shape {weights_shape:?}");
            return Err(Error::shape(message, &[&weights_shape]));
        }
        let heaviest = greatest::on(valid_weight::on(weights.clone())).all();
        let sums = cumulative_sum(relative_weight::on(weights.clone(), heaviest), 0);
        Ok(index_at::on(uniforms::<f64>(&weights.device()?, shape, key), sums, weights))
    })
}

#[elementwise]
fn valid_weight<T: Number>(weight: T) -> f64 {
    let weight = cast::<f64, T>(weight);
    assert!(!weight.is_nan(), "a weight given to `choice` is NaN");
    assert!(weight >= 0.0, "a weight given to `choice` is negative");
    assert!(weight.is_finite(), "a weight given to `choice` is infinite");
    weight
}

/// These add up to at least 1 and at most their number, so their total neither overflows nor loses digits to underflow.
#[elementwise]
fn relative_weight<T: Number>(weight: T, heaviest: f64) -> f64 {
    assert!(heaviest > 0.0, "the weights given to `choice` are all zero");
    cast::<f64, T>(weight) / heaviest
}

/// The index at a fraction of the total weight. The fraction is under 1, so some running sum exceeds its share.
#[gather]
fn index_at<T: Number>(fraction: f64, sums: View<f64, 1>, weights: View<T, 1>) -> usize {
    let mut index = insertion_point(fraction * sums[sums.len() - 1], Side::Right, sums);
    // Rounding can make a running sum rise at a weight of 0. That sum is positive, so an earlier weight is too.
    while weights[index] == T::ZERO {
        index -= 1;
    }
    index
}
