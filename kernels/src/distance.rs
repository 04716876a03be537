//! Distances between every pair of rows, and nearest neighbours.
//!
//! Queries of shape `(m, d)` and points of shape `(n, d)` give `(m, n)`, as SciPy's `cdist` does. Differences are
//! taken directly, so close points keep their digits and equal points give exactly 0. Each pair's terms are added in
//! order. Rows of `f32` that have over 8,192 elements are added in `f64`, because the sum would otherwise drift.
//!
//! A reduction or top-k of a result never stores the whole matrix. So `.bottom_k(k, 1)` finds neighbours by any
//! distance.
//!
//! ```
//! use kernelsmith::prelude::*;
//! use kernelsmith_kernels::distance::{manhattan, nearest};
//!
//! let device = Device::auto()?;
//! let (query, points) = (device.array([1, 2], &[0.0, 0.0])?, device.array([2, 2], &[0.0, 6.0, 3.0, 4.0])?);
//! let (distances, indices) = nearest(&query, &points, 2).run()?;
//! assert_eq!((distances.to_vec()?, indices.to_vec()?), (vec![5.0, 6.0], vec![1, 0]));
//! assert_eq!(manhattan(&query, &points).bottom_k(1, 1).value()?, (6.0, 0));
//! # Ok::<(), kernelsmith::Error>(())
//! ```

#[cfg(feature = "mahalanobis")]
mod factor;
#[cfg(feature = "mahalanobis")]
mod mahalanobis;
mod range;

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};
#[cfg(feature = "mahalanobis")]
pub use mahalanobis::Mahalanobis;
pub use range::full_range_euclidean;

use crate::arguments::{checked, shaped};
use crate::ops::{absolute, cast};
use crate::precision::is_f32;
use crate::reduce::{Over, greatest, sum};

#[pairwise(init = T::ZERO)]
fn squared_distance<T: Float>(sum: T, x: T, y: T) -> T {
    (x - y).mul_add(x - y, sum)
}

#[pairwise(init = T::ZERO)]
fn absolute_distance<T: Float>(sum: T, x: T, y: T) -> T {
    sum + (x - y).abs()
}

#[pairwise(init = 0.0)]
fn wide_squared_distance<T: Float>(sum: f64, x: T, y: T) -> f64 {
    squared_distance(sum, x.to_f64(), y.to_f64())
}

#[pairwise(init = 0.0)]
fn wide_absolute_distance<T: Float>(sum: f64, x: T, y: T) -> f64 {
    absolute_distance(sum, x.to_f64(), y.to_f64())
}

/// Whether these rows are too long to be added in their own type. Up to this length, an `f32` sum keeps about four
/// digits at worst and six as a rule, and it is two to three times as fast.
fn needs_wide_sum<T: Float>(rows: &Expr<T>) -> Result<bool> {
    Ok(is_f32::<T>() && rows.shape()?[1] > 8192)
}

#[elementwise]
fn root<T: Float>(x: T) -> T {
    x.sqrt()
}

fn two_tables<'a, T: Float>(queries: impl Operand<T> + 'a, points: impl Operand<T> + 'a) -> Result<[Expr<'a, T>; 2]> {
    let ((queries, first), (points, second)) = (shaped(queries)?, shaped(points)?);
    require_tables(&first, &second)?;
    Ok([queries, points])
}

fn require_tables(queries: &[usize], points: &[usize]) -> Result<()> {
    if queries.len() != 2 || points.len() != 2 || queries[1] != points[1] {
        let message =
            format!("queries and points must have shapes (m, d) and (n, d), and have {queries:?} and {points:?}");
        return Err(Error::shape(message, &[queries, points]));
    }
    Ok(())
}

/// The sum of squared differences. It ranks points as [`euclidean`] does, and takes no root.
pub fn squared_euclidean<'a, T: Float>(queries: impl Operand<T> + 'a, points: impl Operand<T> + 'a) -> Expr<'a, T> {
    checked(|| {
        let [queries, points] = two_tables(queries, points)?;
        if needs_wide_sum(&points)? {
            return Ok(cast::on(wide_squared_distance::on(queries, points)));
        }
        Ok(squared_distance::on(queries, points))
    })
}

/// The length of the straight line between two points.
///
/// # Range
/// The distance's square must fit the type. So a distance that is not 0 must be from 1.1e-19 to 1.8e19 in `f32`, and
/// from 1.5e-154 to 1.3e154 in `f64`. A larger one comes out as infinity. A smaller one loses digits, and may come out
/// as 0. [`full_range_euclidean`] has no such limits.
pub fn euclidean<'a, T: Float>(queries: impl Operand<T> + 'a, points: impl Operand<T> + 'a) -> Expr<'a, T> {
    root::on(squared_euclidean(queries, points))
}

/// The sum of absolute differences. SciPy calls it `cityblock`.
pub fn manhattan<'a, T: Float>(queries: impl Operand<T> + 'a, points: impl Operand<T> + 'a) -> Expr<'a, T> {
    checked(|| {
        let [queries, points] = two_tables(queries, points)?;
        if needs_wide_sum(&points)? {
            return Ok(cast::on(wide_absolute_distance::on(queries, points)));
        }
        Ok(absolute_distance::on(queries, points))
    })
}

/// One minus the cosine of the angle between two rows, from 0 to 2. A row of zeros has no direction, and gives NaN.
///
/// It is half the squared distance between rows scaled to length 1, which keeps the digits of a small angle.
/// The scaled rows are stored.
pub fn cosine<'a, T: Float>(queries: impl Operand<T> + 'a, points: impl Operand<T> + 'a) -> Expr<'a, T> {
    #[elementwise]
    fn half_up_to_two<T: Float>(x: T) -> T {
        if x > T::of(4.0) { T::of(2.0) } else { x / T::of(2.0) }
    }
    checked(|| {
        let [queries, points] = two_tables(queries, points)?.map(unit_rows);
        Ok(half_up_to_two::on(squared_euclidean(queries, points)))
    })
}

fn unit_rows<T: Float>(rows: Expr<'_, T>) -> Expr<'_, T> {
    // Dividing by the largest element first keeps the squares in range.
    let largest = greatest::on(absolute::on(rows.clone())).keep_axis(1);
    let scaled = || &rows / &largest;
    let once = scaled();
    scaled() / root::on(sum(&once * &once, Over::KeepAxis(1)))
}

/// The Euclidean distances and indices of each query's `k` nearest points, nearest first, each of shape `(m, k)`.
///
/// Ties go to the lowest index, and NaNs come last. `k` is at most the number of points.
///
/// # Errors
/// It is a fault if a neighbour's distance is outside [the range of `euclidean`](euclidean#range), because the order
/// could then be wrong. Use [`full_range_euclidean`] for such points. A distance that is too small is no fault if it is
/// also below the rounding of the two points' largest coordinate. Such neighbours may come in any order.
pub fn nearest<'a, T: Float>(
    queries: impl Operand<T> + 'a,
    points: impl Operand<T> + 'a,
    k: usize,
) -> Expr<'a, (T, usize)> {
    checked(|| {
        let [queries, points] = two_tables(queries, points)?;
        let (squares, shape) = shaped(squared_euclidean(queries.clone(), points.clone()))?;
        if k > shape[1] {
            return Err(Error::argument(format!("k is {k}, and there are only {} points", shape[1])));
        }
        let (squares, indices) = squares.bottom_k(k, 1).unzip();
        let query = squares.device()?.positions([shape[0], k], 0);
        Ok(range::checked_neighbour::on(squares, query, indices, queries, points))
    })
}
