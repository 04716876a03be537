//! Runs the `mahalanobis` workload on files, or times it on random data.
//!
//! Its kernels are in `workloads/src/mahalanobis.rs`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use kernelsmith::prelude::*;
use kernelsmith_examples::npy;
use kernelsmith_workloads::mahalanobis::{Mahalanobis, distances, dot, factor};
use kernelsmith_workloads::options::Common;
use kernelsmith_workloads::workload::demonstrate;

#[elementwise]
fn shift(x: f64, origin: f64) -> f64 {
    x - origin
}

/// Moves the origin to the middle of the points, which changes no distance.
///
/// Whitening rounds each point in proportion to its distance from the origin. Points with a large offset, such as map
/// coordinates or timestamps, would lose the digits in which they differ.
fn remove_offset(queries: &mut Array<f64>, points: &mut Array<f64>) -> Result<()> {
    const SAMPLE_ROWS: usize = 64;
    if points.is_empty() {
        return Ok(());
    }
    let sample = points.step_axis(0, points.shape()[0].div_ceil(SAMPLE_ROWS))?.to_ndarray()?;
    // An outlier or a NaN would spoil a mean, so this takes the median of the finite coordinates.
    let medians = sample.map_axis(ndarray::Axis(0), |column| {
        let mut finite = Vec::from_iter(column.iter().copied().filter(|x| x.is_finite()));
        finite.sort_by(f64::total_cmp);
        finite.get(finite.len() / 2).copied().unwrap_or(0.0)
    });
    let origin = points.device().array_from_ndarray(medians)?;
    shift::update(queries, &origin)?;
    Ok(shift::update(points, &origin)?)
}

/// The distance from each query to each point. With no files, times that on random data.
#[derive(Parser)]
struct Options {
    /// f64, (m, d)
    #[arg(long, requires = "points")]
    queries: Option<PathBuf>,
    /// f64, (n, d)
    #[arg(long, requires = "inverse_covariance")]
    points: Option<PathBuf>,
    /// f64, (d, d), positive definite
    #[arg(long, requires = "output")]
    inverse_covariance: Option<PathBuf>,
    #[arg(long, requires = "queries")]
    output: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

fn main() -> Result<()> {
    let Options { queries, points, inverse_covariance, output, common } = Options::parse();
    let device = common.device()?;
    let (Some(queries), Some(points), Some(matrix), Some(output)) = (queries, points, inverse_covariance, output)
    else {
        return demonstrate(Mahalanobis::random(&device, common.size())?, &device);
    };
    let mut queries = npy::load(&device, &queries, &["m", "d"])?;
    let mut points = npy::load(&device, &points, &["n", "d"])?;
    let (matrix, d) = (npy::load::<f64>(&Device::cpu(), &matrix, &["d", "d"])?, queries.shape()[1]);
    ensure!(
        points.shape()[1] == d,
        "the queries have shape {:?}, and the points {:?}",
        queries.shape(),
        points.shape()
    );
    ensure!(
        matrix.shape() == [d, d],
        "the inverse covariance has shape {:?}, and must be {:?}",
        matrix.shape(),
        [d, d]
    );
    let factor = factor(&device, d, &matrix.to_vec()?)?;
    remove_offset(&mut queries, &mut points)?;
    Ok(distances(&queries, dot::on(&points, &factor), &factor).run()?.save_npy(output)?)
}
