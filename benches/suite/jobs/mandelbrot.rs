//! NPBench's mandelbrot, at its paper's size and region, counts up to 200 steps before each point escapes.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::harness::{Bench, Report, checksum};

#[elementwise]
fn escape_time(row: usize, column: usize, dx: f64, dy: f64, limit: u32) -> u32 {
    let (cx, cy) = (-2.25 + column as f64 * dx, -1.25 + row as f64 * dy);
    let (mut x, mut y, mut steps) = (0.0, 0.0, 0);
    while steps < limit && x * x + y * y < 4.0 {
        (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
        steps += 1;
    }
    steps
}

pub fn run(bench: &Bench) -> Result<Report> {
    let (n, limit) = bench.size((1000, 200), (125, 60));
    let (device, gaps) = (&bench.device, (n - 1) as f64);
    let mut out = device.zeros::<u32>([n, n])?;
    let timing = bench.time(&mut out, || {
        escape_time::on(device.positions([n, n], 0), device.positions([n, n], 1), 3.0 / gaps, 2.5 / gaps, limit)
    })?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: 4 * n * n })
}
