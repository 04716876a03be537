//! PolyBench's atax, at NPBench's size S, computes `(A x) A`, which sums along rows and then down columns.

use kernelsmith::Result;
use kernelsmith_kernels::reduce::dot;

use crate::harness::{Bench, Report, checksum, unit};

pub fn run(bench: &Bench) -> Result<Report> {
    let (m, n) = bench.size((4000, 5000), (200, 250));
    let (a, x) = (bench.array(&[m, n], |i| unit(i, 1) - 0.5)?, bench.uniform::<f64>(&[n], 2)?);
    let mut out = bench.device.zeros::<f64>([n])?;
    let timing = bench.time(&mut out, || dot(dot(&a, &x), &a))?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: 8 * (m * n + 2 * n) })
}
