//! This job takes the running sum of 16,000,000 `f64`.

use kernelsmith::Result;
use kernelsmith_kernels::reduce::cumulative_sum;

use crate::harness::{Bench, Report, checksum, unit};

pub fn run(bench: &Bench) -> Result<Report> {
    let n = bench.size(16_000_000, 50_000);
    let (x, mut out) = (bench.array(&[n], |i| unit(i, 1) - 0.5)?, bench.device.zeros::<f64>([n])?);
    let timing = bench.time(&mut out, || cumulative_sum(&x, 0))?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: 16 * n })
}
