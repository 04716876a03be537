//! PolyBench's jacobi-2d, on NPBench's grid L, averages the interior over five points and holds the rim.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::harness::{Bench, Report, checksum};

#[stencil]
fn relax(a: Window<f64, 2>) -> f64 {
    let ([i, j], [n, m]) = (a.position(), a.shape());
    if i == 0 || j == 0 || i == n - 1 || j == m - 1 {
        a[[0, 0]]
    } else {
        0.2 * (a[[0, 0]] + a[[0, -1]] + a[[0, 1]] + a[[1, 0]] + a[[-1, 0]])
    }
}

pub fn run(bench: &Bench) -> Result<Report> {
    let (n, steps) = bench.size((700, 200), (150, 6));
    let (a, mut out) = (bench.uniform::<f64>(&[n, n], 1)?, bench.device.zeros::<f64>([n, n])?);
    let timing = bench.time(&mut out, || iterate(steps, &a, |a, _| relax::on(a.window(Boundary::Constant(0.0)))))?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: 16 * n * n * steps })
}
