//! Euclidean distances whose squares overflow or underflow.

use kernelsmith::prelude::*;

use super::{two_tables, wide_squared_distance};
use crate::arguments::checked;
use crate::precision::is_f32;

/// As [`euclidean`](super::euclidean), but right for every distance that the type can hold.
///
/// It does two to three times the arithmetic. To find neighbours by it, use `.bottom_k(k, 1)`.
///
/// ```
/// # use kernelsmith::prelude::*;
/// # use kernelsmith_kernels::distance::full_range_euclidean;
/// let device = Device::auto()?;
/// let (query, points) = (device.zeros([1, 1])?, device.array([3, 1], &[1e30f32, 2e-30, 1e-30])?);
/// assert_eq!(full_range_euclidean(&query, &points).bottom_k(1, 1).value()?, (1e-30, 2));
/// # Ok::<(), kernelsmith::Error>(())
/// ```
///
/// # Errors
/// The expression fails unless the shapes are `(m, d)` and `(n, d)`.
pub fn full_range_euclidean<'a, T: Float>(queries: impl Operand<T> + 'a, points: impl Operand<T> + 'a) -> Expr<'a, T> {
    checked(|| {
        let [queries, points] = two_tables(queries, points)?;
        // The square of any `f32` is a normal `f64`.
        Ok(if is_f32::<T>() {
            narrowed_root::on(wide_squared_distance::on(queries, points))
        } else {
            root_of_best_scale::on(squares_at_three_scales::on(queries, points))
        })
    })
}

#[elementwise]
fn narrowed_root<T: Float>(square: f64) -> T {
    T::of(square.sqrt())
}

/// This is 2⁶⁰⁰. Scaling by a power of two is exact, and this one brings any square that is out of range back into it.
const SCALE: f64 = f64::from_bits((1023 + 600) << 52);
/// A difference under this cannot matter to a sum that overflowed. Raising it keeps its shrunken square from being
/// subnormal, which is slow on many processors.
const NEGLIGIBLE: f64 = 1e30;

/// The sums of squared differences, which are taken as they are, shrunken and magnified.
#[pairwise(init = (0.0, 0.0, 0.0))]
fn squares_at_three_scales<T: Float>(sums: (f64, f64, f64), x: T, y: T) -> (f64, f64, f64) {
    let gap = (x - y).abs().to_f64();
    let (shrunken, magnified) = (if gap > NEGLIGIBLE { gap } else { NEGLIGIBLE } * (1.0 / SCALE), gap * SCALE);
    (gap.mul_add(gap, sums.0), shrunken.mul_add(shrunken, sums.1), magnified.mul_add(magnified, sums.2))
}

#[elementwise]
fn root_of_best_scale<T: Float>((plain, shrunken, magnified): (f64, f64, f64)) -> T {
    let (square, scale) = if plain == f64::INFINITY {
        (shrunken, SCALE)
    } else if plain < f64::MIN_POSITIVE {
        (magnified, 1.0 / SCALE)
    } else {
        (plain, 1.0)
    };
    T::of(square.sqrt() * scale)
}

/// The distance and index of a neighbour that was chosen by its squared distance. It is a fault if that square is out
/// of range, because the choice may then be wrong. Only the chosen pairs are examined, so the search is no slower.
#[gather]
pub(super) fn checked_neighbour<T: Float>(
    square: T,
    query: usize,
    point: usize,
    queries: View<T, 2>,
    points: View<T, 2>,
) -> (T, usize) {
    if square < T::MIN_POSITIVE || square == T::INFINITY {
        let (mut are_equal, mut largest) = (true, T::ZERO);
        for column in 0..queries.shape()[1] {
            let (x, y) = (queries[[query, column]], points[[point, column]]);
            are_equal &= x == y;
            largest = largest.max(x.abs()).max(y.abs());
        }
        if square == T::INFINITY && largest != T::INFINITY {
            panic!("a neighbour's squared distance overflows: scale the points down, or use `full_range_euclidean`");
        }
        // A distance that is smaller than the rounding of the largest coordinate is as good as 0.
        if !are_equal && largest * T::EPSILON < T::MIN_POSITIVE.sqrt() {
            panic!("a neighbour's squared distance underflows: scale the points up, or use `full_range_euclidean`");
        }
    }
    (square.sqrt(), point)
}
