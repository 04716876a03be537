//! NPBench's softmax, at size M, normalises the last axis of attention scores.

use kernelsmith::Result;
use kernelsmith_kernels::reduce::softmax;

use crate::harness::{Bench, Report, checksum};

pub fn run(bench: &Bench) -> Result<Report> {
    let shape = bench.size([32, 8, 256, 256], [2, 2, 64, 64]);
    let (x, mut out) = (bench.uniform::<f32>(&shape, 1)?, bench.device.zeros::<f32>(shape)?);
    let timing = bench.time(&mut out, || softmax(&x, 3))?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: 8 * x.len() })
}
