//! Distances under a covariance.

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};
use nalgebra::{Cholesky, DMatrix};

use super::{euclidean, nearest, two_tables};
use crate::arguments::{checked, shaped};
use crate::reduce::matrix::row_products;

/// Points that are ready for queries by the distance `sqrt((x - y)ᵀ S (x - y))`. It needs the feature `mahalanobis`.
///
/// With S = L Lᵀ, that is the Euclidean distance between xL and yL. S is factored and the points are whitened
/// once, so each pair costs d operations in place of d².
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
    /// Lᵀ, whose rows are what a point is multiplied with.
    factor: Array<T>,
    white_points: Array<T>,
}

impl<T: Float> Mahalanobis<T> {
    /// From points of shape `(n, d)` and S, of shape `(d, d)`. S may be on any device: it is factored on the host,
    /// in `f64`. Only its symmetric part counts, as in the formula.
    ///
    /// # Errors
    /// If the shapes do not agree, S is not positive definite, or memory runs out.
    pub fn new(points: impl Operand<T>, inverse_covariance: impl Operand<T>) -> Result<Self> {
        let ((points, shape), (matrix, matrix_shape)) = (shaped(points)?, shaped(inverse_covariance)?);
        if shape.len() != 2 || matrix_shape != [shape[1]; 2] {
            let message = format!(
                "points and an inverse covariance must have shapes (n, d) and (d, d), and have {shape:?} and {matrix_shape:?}"
            );
            return Err(Error::shape(message, &[&shape, &matrix_shape]));
        }
        let halves = matrix.run()?.to_vec()?.into_iter().map(|entry| entry.to_f64() / 2.0);
        let half = DMatrix::from_iterator(shape[1], shape[1], halves);
        let lower = Cholesky::new(&half + half.transpose()).map(Cholesky::unpack);
        let Some(lower) = lower.filter(|lower| lower.iter().all(|entry| entry.is_finite())) else {
            return Err(Error::argument("the inverse covariance is not positive definite"));
        };
        let factor = points.device()?.array_from_vec(matrix_shape, lower.iter().copied().map(T::of).collect())?;
        Ok(Self { white_points: row_products::on(points, &factor).run()?, factor })
    }

    /// The distance from each query to each point: `(m, d)` gives `(m, n)`.
    pub fn distances<'a>(&'a self, queries: impl Operand<T> + 'a) -> Expr<'a, T> {
        euclidean(self.whiten(queries), &self.white_points)
    }

    /// As [`nearest`], by this distance.
    pub fn nearest<'a>(&'a self, queries: impl Operand<T> + 'a, k: usize) -> Expr<'a, (T, usize)> {
        nearest(self.whiten(queries), &self.white_points, k)
    }

    fn whiten<'a>(&'a self, queries: impl Operand<T> + 'a) -> Expr<'a, T> {
        checked(|| two_tables(queries, &self.white_points).map(|[queries, _]| row_products::on(queries, &self.factor)))
    }
}
