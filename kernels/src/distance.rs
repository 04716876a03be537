//! Distances between every pair of rows, and nearest neighbours.
//!
//! Queries of shape `(m, d)` and points of shape `(n, d)` give `(m, n)`, as SciPy's `cdist` does. Differences are
//! taken directly, so close points keep their digits and equal points give exactly 0.
//!
//! A reduction or top-k of a result never stores the whole matrix. So `.bottom_k(k, 1)` finds neighbours by any distance.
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
mod mahalanobis;

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};
#[cfg(feature = "mahalanobis")]
pub use mahalanobis::Mahalanobis;

use crate::arguments::{checked, shaped};
use crate::ops::{absolute, divide, multiply};
use crate::reduce::{Over, greatest, sum};

#[pairwise(init = T::ZERO)]
fn squared_distance<T: Float>(sum: T, x: T, y: T) -> T {
    (x - y).mul_add(x - y, sum)
}

#[pairwise(init = T::ZERO)]
fn absolute_distance<T: Float>(sum: T, x: T, y: T) -> T {
    sum + (x - y).abs()
}

#[elementwise]
fn root<T: Float>(x: T) -> T {
    x.sqrt()
}

fn two_tables<'a, T: Float>(queries: impl Operand<T> + 'a, points: impl Operand<T> + 'a) -> Result<[Expr<'a, T>; 2]> {
    let ((queries, first), (points, second)) = (shaped(queries)?, shaped(points)?);
    if first.len() != 2 || second.len() != 2 || first[1] != second[1] {
        let message =
            format!("queries and points must have shapes (m, d) and (n, d), and have {first:?} and {second:?}");
        return Err(Error::shape(message, &[&first, &second]));
    }
    Ok([queries, points])
}

/// The sum of squared differences. It ranks points as [`euclidean`] does, and takes no root.
pub fn squared_euclidean<'a, T: Float>(queries: impl Operand<T> + 'a, points: impl Operand<T> + 'a) -> Expr<'a, T> {
    checked(|| two_tables(queries, points).map(|[queries, points]| squared_distance::on(queries, points)))
}

/// The length of the straight line.
pub fn euclidean<'a, T: Float>(queries: impl Operand<T> + 'a, points: impl Operand<T> + 'a) -> Expr<'a, T> {
    root::on(squared_euclidean(queries, points))
}

/// The sum of absolute differences. SciPy's `cityblock`.
pub fn manhattan<'a, T: Float>(queries: impl Operand<T> + 'a, points: impl Operand<T> + 'a) -> Expr<'a, T> {
    checked(|| two_tables(queries, points).map(|[queries, points]| absolute_distance::on(queries, points)))
}

/// One less the cosine of the angle, from 0 to 2. A row of zeros has no direction, and gives NaN.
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
        Ok(half_up_to_two::on(squared_distance::on(queries, points)))
    })
}

fn unit_rows<T: Float>(rows: Expr<'_, T>) -> Expr<'_, T> {
    // Dividing by the largest element first keeps the squares in range.
    let largest = greatest::on(absolute::on(rows.clone())).keep_axis(1);
    let scaled = || divide::on(rows.clone(), largest.clone());
    let once = scaled();
    divide::on(scaled(), root::on(sum(multiply::on(once.clone(), once), Over::KeepAxis(1))))
}

/// The Euclidean distances and indices of each query's `k` nearest points, nearest first, each of shape `(m, k)`.
///
/// Ties go to the lowest index, and NaNs come last. `k` is at most the number of points, and on a GPU at most 1,024.
pub fn nearest<'a, T: Float>(
    queries: impl Operand<T> + 'a,
    points: impl Operand<T> + 'a,
    k: usize,
) -> Expr<'a, (T, usize)> {
    checked(|| {
        let (squares, shape) = shaped(squared_euclidean(queries, points))?;
        if k > shape[1] {
            return Err(Error::argument(format!("k is {k}, and there are only {} points", shape[1])));
        }
        let (squares, indices) = squares.bottom_k(k, 1).unzip();
        Ok(Expr::new((root::on(squares), indices)))
    })
}
