//! This job makes a row-major copy of the transpose of a 4000 x 5000 `f32` matrix.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::harness::{Bench, Report, checksum};

pub fn run(bench: &Bench) -> Result<Report> {
    let (m, n) = bench.size((4000, 5000), (200, 250));
    let (a, mut out) = (bench.uniform::<f32>(&[m, n], 1)?, bench.device.zeros::<f32>([n, m])?);
    let timing = bench.time(&mut out, || Expr::new(a.t()))?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: 8 * m * n })
}
