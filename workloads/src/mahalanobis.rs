//! Mahalanobis distances between two sets of points.
//!
//! With S = L Lᵀ, the distance is the Euclidean one between the whitened points xL and yL. So S is factored once, and
//! each pair costs d operations in place of d². The differences are taken directly, because
//! |a|² + |b|² − 2ab loses every digit on close points.

use anyhow::{Result, ensure};
use kernelsmith::prelude::*;

use crate::options::Size;
use crate::random;
use crate::workload::{Workload, expect_equal};

#[pairwise(init = 0.0)]
pub fn dot(acc: f64, x: f64, y: f64) -> f64 {
    x.mul_add(y, acc)
}

#[pairwise(init = 0.0)]
fn squared_distance(acc: f64, x: f64, y: f64) -> f64 {
    (x - y).mul_add(x - y, acc)
}

#[elementwise]
fn root(x: f64) -> f64 {
    x.sqrt()
}

/// Lᵀ by Cholesky's method. Its rows are what a point is multiplied with. `inverse_covariance` holds `d` rows.
pub fn factor(device: &Device, d: usize, inverse_covariance: &[f64]) -> Result<Array<f64>> {
    // An inverse is symmetric only to rounding, and a quadratic form sees only the symmetric part.
    let symmetric = |at: usize| inverse_covariance[at] / 2.0 + inverse_covariance[at % d * d + at / d] / 2.0;
    let mut upper: Vec<_> = (0..d * d).map(|at| if at % d < at / d { 0.0 } else { symmetric(at) }).collect();
    for pivot in 0..d {
        let (row, later_rows) = upper[pivot * d..].split_at_mut(d);
        let root = row[pivot].sqrt();
        row.iter_mut().for_each(|entry| *entry /= root);
        ensure!(row.iter().all(|entry| entry.is_finite()), "the inverse covariance is not positive definite");
        for (later, entries) in (pivot + 1..).zip(later_rows.chunks_mut(d)) {
            entries[later..].iter_mut().zip(&row[later..]).for_each(|(entry, above)| *entry -= row[later] * above);
        }
    }
    Ok(device.array_from_vec([d, d], upper)?)
}

pub fn distances<'a>(
    queries: &'a Array<f64>,
    white_points: impl Operand<f64> + 'a,
    factor: &'a Array<f64>,
) -> Expr<'a, f64> {
    root::on(squared_distance::on(dot::on(queries, factor), white_points))
}

/// The random points lie in the unit cube, so they have no offset to remove.
pub struct Mahalanobis {
    queries: Array<f64>,
    points: Array<f64>,
    inverse_covariance: Vec<f64>,
    white_points: Array<f64>,
    distances: Array<f64>,
}

impl Mahalanobis {
    pub fn random(device: &Device, size: Size) -> Result<Self> {
        Self::new(device, [100, size.pick(300, 300_000), 128])
    }

    pub fn new(device: &Device, [m, n, d]: [usize; 3]) -> Result<Self> {
        // A matrix times its own transpose is semidefinite, and adding the identity makes it definite.
        let mixing = random::uniform::<f64>(&Device::cpu(), &[d, d], 3)?;
        let mut inverse_covariance = dot::on(&mixing, &mixing).run()?.to_vec()?;
        inverse_covariance.iter_mut().step_by(d + 1).for_each(|entry| *entry += 1.0);
        Ok(Self {
            queries: random::uniform(device, &[m, d], 1)?,
            points: random::uniform(device, &[n, d], 2)?,
            inverse_covariance,
            white_points: device.zeros([n, d])?,
            distances: device.zeros([m, n])?,
        })
    }

    fn factor(&self) -> Result<Array<f64>> {
        factor(self.points.device(), self.points.shape()[1], &self.inverse_covariance)
    }
}

impl Workload for Mahalanobis {
    fn run(&mut self) -> Result<()> {
        let factor = self.factor()?;
        dot::on(&self.points, &factor).run_into(&mut self.white_points)?;
        Ok(distances(&self.queries, &self.white_points, &factor).run_into(&mut self.distances)?)
    }

    /// Checks about 300 evenly spaced points.
    fn check(&mut self) -> Result<()> {
        let (factor, step) = (self.factor()?, (self.points.shape()[0] / 300) | 1);
        let sample = self.points.step_axis(0, step)?.to_array()?;
        let expected = distances(&self.queries, dot::on(&sample, &factor), &factor).reference()?;
        expect_equal(self.distances.step_axis(1, step)?, &expected)
    }

    fn work(&self) -> (usize, &'static str) {
        ((3 * self.distances.len() + 2 * self.points.len()) * self.points.shape()[1], "Gflop")
    }

    fn cuda_source(&self) -> Result<String> {
        let factor = self.factor()?;
        Ok(distances(&self.queries, dot::on(&self.points, &factor), &factor).cuda_source()?)
    }
}
