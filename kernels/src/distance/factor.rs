//! Factors an inverse covariance S as L Lᵀ, on the host.

use kernelsmith::{Error, Result};
use nalgebra::{Cholesky, DMatrix, DVector};

/// L, for the symmetric part of a square matrix whose entries were rounded with a relative precision of `epsilon`.
pub(super) fn factor(matrix: &DMatrix<f64>, epsilon: f64) -> Result<DMatrix<f64>> {
    let refusal =
        |cause| Error::argument(format!("the inverse covariance is not positive definite or semidefinite: {cause}"));
    if !is_finite(matrix) {
        return Err(refusal("it has an entry that is infinite or NaN"));
    }
    let symmetric = matrix / 2.0 + matrix.transpose() / 2.0;
    if let Some(lower) = Cholesky::new(symmetric.clone()).map(Cholesky::unpack).filter(is_finite) {
        return Ok(lower);
    }
    // Scaling to a unit diagonal keeps the digits of coordinates in very different units. It also magnifies a row that
    // holds only rounding errors, as a pseudo-inverse can have, so the unscaled matrix gets the last word.
    let scales = symmetric.diagonal().map(|entry| if entry > 0.0 { entry.sqrt() } else { 1.0 });
    [scales, DVector::repeat(matrix.nrows(), 1.0)]
        .iter()
        .find_map(|scales| semidefinite_factor(&symmetric, scales, epsilon))
        .ok_or_else(|| refusal("it has a negative eigenvalue"))
}

fn is_finite(matrix: &DMatrix<f64>) -> bool {
    matrix.iter().all(|entry| entry.is_finite())
}

/// Factors by the eigenvectors of the matrix with each row and column divided by its scale. It gives `None` if an
/// eigenvalue is more negative than rounding can explain.
fn semidefinite_factor(symmetric: &DMatrix<f64>, scales: &DVector<f64>, epsilon: f64) -> Option<DMatrix<f64>> {
    let scaled = symmetric.map_with_location(|row, column, entry| entry / scales[row] / scales[column]);
    let eigen = is_finite(&scaled).then(|| scaled.symmetric_eigen())?;
    // Rounding errors grow with the size. The constant allows for those of whatever computed the matrix.
    let tolerance = (scales.len() + 32) as f64 * epsilon * eigen.eigenvalues.amax();
    let lengths = eigen.eigenvalues.map(|value| value.max(0.0).sqrt());
    let factor = eigen.eigenvectors.map_with_location(|row, column, entry| scales[row] * entry * lengths[column]);
    (eigen.eigenvalues.min() >= -tolerance && is_finite(&factor)).then_some(factor)
}
