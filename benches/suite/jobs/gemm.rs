//! PolyBench's gemm, at NPBench's size S, computes `1.5 A B + 1.2 C` for row-major `f32` matrices.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::harness::{Bench, Report, checksum, unit};

#[pairwise(init = 0.0)]
fn product(sum: f32, a: f32, b: f32) -> f32 {
    a.mul_add(b, sum)
}

#[elementwise]
fn blend(alpha: f32, product: f32, beta: f32, c: f32) -> f32 {
    alpha * product + beta * c
}

pub fn run(bench: &Bench) -> Result<Report> {
    let (m, n, k) = bench.size((1000, 1100, 1200), (100, 110, 120));
    let matrix = |shape: [usize; 2], seed| bench.array(&shape, |i| (unit(i, seed) - 0.5) as f32);
    let (a, b, c) = (matrix([m, k], 1)?, matrix([k, n], 2)?, matrix([m, n], 3)?);
    let mut out = bench.device.zeros::<f32>([m, n])?;
    let timing = bench.time(&mut out, || blend::on(1.5, product::on(&a, b.t()), 1.2, &c))?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: 4 * (m * k + k * n + 2 * m * n) })
}
