//! PolyBench's heat-3d, on the grid of NPBench's paper, diffuses the interior over seven points and holds the faces.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::harness::{Bench, Report, checksum};

#[stencil]
fn diffuse(a: Window<f64, 3>) -> f64 {
    let ([i, j, k], [l, m, n], own) = (a.position(), a.shape(), a[[0, 0, 0]]);
    if i == 0 || j == 0 || k == 0 || i == l - 1 || j == m - 1 || k == n - 1 {
        own
    } else {
        0.125 * (a[[1, 0, 0]] - 2.0 * own + a[[-1, 0, 0]])
            + 0.125 * (a[[0, 1, 0]] - 2.0 * own + a[[0, -1, 0]])
            + 0.125 * (a[[0, 0, 1]] - 2.0 * own + a[[0, 0, -1]])
            + own
    }
}

pub fn run(bench: &Bench) -> Result<Report> {
    let (n, steps) = bench.size((120, 40), (25, 4));
    let (a, mut out) = (bench.uniform::<f64>(&[n, n, n], 1)?, bench.device.zeros::<f64>([n, n, n])?);
    let timing = bench.time(&mut out, || iterate(steps, &a, |a, _| diffuse::on(a.window(Boundary::Constant(0.0)))))?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: 16 * n * n * n * steps })
}
