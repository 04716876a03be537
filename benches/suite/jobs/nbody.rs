//! This job finds the accelerations of NPBench's nbody, for 4,096 bodies with a softening of 0.1. It is a broadcast
//! kernel fused into a sum.
//!
//! The variant `loop` has each body loop over views of the others, as one would in CUDA or Numba.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::harness::{Bench, Report, checksum};

type Vector = (f64, f64, f64);

#[elementwise]
fn pull(own: (f64, f64, f64), other: (f64, f64, f64), mass: f64) -> (f64, f64, f64) {
    let (dx, dy, dz) = (other.0 - own.0, other.1 - own.1, other.2 - own.2);
    let squared = dx * dx + dy * dy + dz * dz + 0.01;
    let scale = mass / (squared * squared.sqrt());
    (dx * scale, dy * scale, dz * scale)
}

#[reduction(identity = (0.0, 0.0, 0.0))]
fn total(a: (f64, f64, f64), b: (f64, f64, f64)) -> (f64, f64, f64) {
    (a.0 + b.0, a.1 + b.1, a.2 + b.2)
}

#[gather]
fn by_loop(
    own: (f64, f64, f64),
    x: View<f64, 1>,
    y: View<f64, 1>,
    z: View<f64, 1>,
    mass: View<f64, 1>,
) -> (f64, f64, f64) {
    let mut sum = (0.0, 0.0, 0.0);
    for j in 0..mass.len() {
        sum = total(sum, pull(own, (x[[j]], y[[j]], z[[j]]), mass[[j]]));
    }
    sum
}

pub fn run(bench: &Bench) -> Result<Report> {
    let n = bench.size(4096, 200);
    let array = |seed| bench.uniform::<f64>(&[n], seed);
    let (x, y, z, mass, mut out) = (array(1)?, array(2)?, array(3)?, array(4)?, (array(0)?, array(0)?, array(0)?));
    let columns = (x.insert_axis(1)?, y.insert_axis(1)?, z.insert_axis(1)?);
    let timing = bench.time(&mut out, || -> Expr<Vector> {
        match bench.variant.as_str() {
            "loop" => by_loop::on((&x, &y, &z), &x, &y, &z, &mass),
            _ => total::on(pull::on((&columns.0, &columns.1, &columns.2), (&x, &y, &z), &mass)).axis(1),
        }
    })?;
    let checksum = checksum(out.0.view())? + 2.0 * checksum(out.1.view())? + 3.0 * checksum(out.2.view())?;
    Ok(Report { timing, checksum, compulsory_bytes: 56 * n })
}
