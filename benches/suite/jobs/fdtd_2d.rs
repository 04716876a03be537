//! PolyBench's fdtd-2d, on the grid of NPBench's paper, advances three staggered fields. The first row is a source
//! whose strength is the step's number.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::harness::{Bench, Report, checksum};

#[stencil]
fn electric(hz: Window<f64, 2>, ex: f64, ey: f64, step: usize) -> (f64, f64) {
    let [i, j] = hz.position();
    let ex = if j == 0 { ex } else { ex - 0.5 * (hz[[0, 0]] - hz[[0, -1]]) };
    let ey = if i == 0 { step as f64 } else { ey - 0.5 * (hz[[0, 0]] - hz[[-1, 0]]) };
    (ex, ey)
}

#[stencil]
fn magnetic(ex: Window<f64, 2>, ey: Window<f64, 2>, hz: f64) -> f64 {
    let ([i, j], [n, m]) = (ex.position(), ex.shape());
    if i == n - 1 || j == m - 1 { hz } else { hz - 0.7 * (ex[[0, 1]] - ex[[0, 0]] + ey[[1, 0]] - ey[[0, 0]]) }
}

pub fn run(bench: &Bench) -> Result<Report> {
    let (shape, steps) = bench.size(([1000, 1200], 40), ([100, 220], 5));
    let field = |seed| bench.uniform::<f64>(&shape, seed);
    let (ex, ey, hz, mut out) = (field(1)?, field(2)?, field(3)?, (field(0)?, field(0)?, field(0)?));
    let outside = Boundary::Constant(0.0);
    let timing = bench.time(&mut out, || {
        iterate(steps, (&ex, &ey, &hz), |(ex, ey, hz), step| {
            let (ex, ey) = electric::on(hz.window(outside), ex, ey, step).unzip();
            let hz = magnetic::on(ex.window(outside), ey.window(outside), hz);
            (ex, ey, hz)
        })
    })?;
    let checksum = checksum(out.0.view())? + 2.0 * checksum(out.1.view())? + 3.0 * checksum(out.2.view())?;
    Ok(Report { timing, checksum, compulsory_bytes: 48 * ex.len() * steps })
}
