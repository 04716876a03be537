//! Distances under a covariance.

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};
use nalgebra::DMatrix;

use super::factor::factor;
use super::{euclidean, nearest, require_tables};
use crate::arguments::{checked, shaped};
use crate::index::take;
use crate::ops::cast;

/// Points that are ready for queries by the distance `sqrt((x - y)ᵀ S (x - y))`. It needs the feature `mahalanobis`.
///
/// With S = L Lᵀ, that is the Euclidean distance between the whitened points xL and yL. S is factored and the points
/// are whitened once, so each pair costs d operations in place of d².
///
/// Whitening rounds a point in proportion to its distance from the origin, which could swamp the distance to its
/// neighbours. So an offset that the points share is subtracted first, and the whitened points are `f64` even for
/// `f32`.
///
/// ```
/// # use kernelsmith::prelude::*;
/// # use kernelsmith_kernels::distance::Mahalanobis;
/// let device = Device::auto()?;
/// let points = device.array([2, 2], &[1.0, 0.0, 0.0, 1.0])?;
/// let metric = Mahalanobis::new(&points, &device.array([2, 2], &[9.0, 0.0, 0.0, 4.0])?)?;
/// assert_eq!(metric.distances(&device.zeros([1, 2])?).run()?.to_vec()?, [3.0, 2.0]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[derive(Debug)]
pub struct Mahalanobis<T: Float> {
    /// This is subtracted from each point before whitening. It is `None` if the points share no offset.
    offset: Option<Array<T>>,
    /// Lᵀ, whose rows are what a point is multiplied with.
    factor: Array<f64>,
    white_points: Array<f64>,
}

impl<T: Float> Mahalanobis<T> {
    /// Takes points of shape `(n, d)`, and S of shape `(d, d)`. S may be on any device, because it is factored on the
    /// host. Only its symmetric part counts, as in the formula. It may be singular, as a pseudo-inverse is.
    ///
    /// # Errors
    /// If the shapes do not agree, or memory runs out. Also if S is not finite, or has a negative eigenvalue that is
    /// larger than rounding can explain.
    pub fn new(points: impl Operand<T>, inverse_covariance: impl Operand<T>) -> Result<Self> {
        let ((points, shape), (matrix, matrix_shape)) = (shaped(points)?, shaped(inverse_covariance)?);
        if shape.len() != 2 || matrix_shape != [shape[1]; 2] {
            let message = format!(
                "points and an inverse covariance must have shapes (n, d) and (d, d), and have {shape:?} and {matrix_shape:?}"
            );
            return Err(Error::shape(message, &[&shape, &matrix_shape]));
        }
        let matrix = DMatrix::from_iterator(shape[1], shape[1], matrix.run()?.to_vec()?.into_iter().map(T::to_f64));
        let factor = points.device()?.array(matrix_shape, factor(&matrix, T::EPSILON.to_f64())?.as_slice())?;
        let offset = shared_offset(&points)?;
        Ok(Self { white_points: whiten(points, offset.as_ref(), &factor).run()?, offset, factor })
    }

    /// The distance from each query to each point. Queries of shape `(m, d)` give `(m, n)`.
    pub fn distances<'a>(&'a self, queries: impl Operand<T> + 'a) -> Expr<'a, T> {
        cast::on(euclidean(self.whiten_queries(queries), &self.white_points))
    }

    /// As [`nearest`], by this distance.
    pub fn nearest<'a>(&'a self, queries: impl Operand<T> + 'a, k: usize) -> Expr<'a, (T, usize)> {
        let (distances, indices) = nearest(self.whiten_queries(queries), &self.white_points, k).unzip();
        Expr::new((cast::on::<T, f64>(distances), indices))
    }

    fn whiten_queries<'a>(&'a self, queries: impl Operand<T> + 'a) -> Expr<'a, f64> {
        checked(|| {
            let (queries, shape) = shaped(queries)?;
            require_tables(&shape, self.white_points.shape())?;
            Ok(whiten(queries, self.offset.as_ref(), &self.factor))
        })
    }
}

fn whiten<'a, T: Float>(rows: Expr<'a, T>, offset: Option<&'a Array<T>>, factor: &'a Array<f64>) -> Expr<'a, f64> {
    #[elementwise]
    fn wide_difference<T: Float>(x: T, offset: T) -> f64 {
        x.to_f64() - offset.to_f64()
    }
    #[pairwise(init = 0.0)]
    fn wide_products<T: Float>(sum: f64, x: T, factor: f64) -> f64 {
        x.to_f64().mul_add(factor, sum)
    }
    match offset {
        Some(offset) => wide_products::on(wide_difference::on(rows, offset), factor),
        None => wide_products::on(rows, factor),
    }
}

/// The offset of each coordinate, judged from evenly spaced rows, or `None` if all of them are 0.
fn shared_offset<T: Float>(points: &Expr<T>) -> Result<Option<Array<T>>> {
    const SAMPLE_ROWS: usize = 64;
    let (device, rows, columns) = (points.device()?, points.shape()?[0], points.shape()?[1]);
    let chosen = Vec::from_iter((0..rows).step_by(rows.div_ceil(SAMPLE_ROWS).max(1)));
    let sample = take(points.clone(), &device.array([chosen.len()], &chosen)?, 0).run()?.to_vec()?;
    let offset =
        Vec::from_iter((0..columns).map(|column| offset_of(sample.iter().copied().skip(column).step_by(columns))));
    offset.iter().any(|x| *x != T::ZERO).then(|| device.array([columns], &offset)).transpose()
}

/// The median, if the middle half of the values lie close to it, and otherwise 0. Subtracting it from a close value is
/// exact. An outlier or a NaN would spoil a mean, and does not move a median far.
fn offset_of<T: Float>(values: impl Iterator<Item = T>) -> T {
    let mut sorted = Vec::from_iter(values.filter(|x| x.is_finite()));
    if sorted.is_empty() {
        return T::ZERO;
    }
    sorted.sort_by(|a, b| a.to_f64().total_cmp(&b.to_f64()));
    let [low, median, high] = [1, 2, 3].map(|quarters| sorted[sorted.len() * quarters / 4]);
    if high - low < median.abs() / T::of(4.0) { median } else { T::ZERO }
}
