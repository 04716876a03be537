//! NPBench's arc_distance, at size M, applies the haversine formula with `kernelsmith::math`. The variant `std` uses
//! std's functions, which are the host's own and do not vectorise.

use kernelsmith::Result;
use kernelsmith::math;
use kernelsmith::prelude::*;

use crate::harness::{Bench, Report, checksum};

#[elementwise]
fn arc(theta_1: f64, phi_1: f64, theta_2: f64, phi_2: f64) -> f64 {
    let (a, b) = (((theta_2 - theta_1) / 2.0).sin(), ((phi_2 - phi_1) / 2.0).sin());
    let h = a * a + theta_1.cos() * theta_2.cos() * (b * b);
    2.0 * h.sqrt().atan2((1.0 - h).sqrt())
}

#[elementwise]
fn arc_by_math(theta_1: f64, phi_1: f64, theta_2: f64, phi_2: f64) -> f64 {
    let (a, b) = (math::sin((theta_2 - theta_1) / 2.0), math::sin((phi_2 - phi_1) / 2.0));
    let h = a * a + math::cos(theta_1) * math::cos(theta_2) * (b * b);
    2.0 * math::atan2(h.sqrt(), (1.0 - h).sqrt())
}

pub fn run(bench: &Bench) -> Result<Report> {
    let n = bench.size(1_000_000, 10_000);
    let angles = |seed| bench.uniform::<f64>(&[n], seed);
    let (a, b, c, d, mut out) = (angles(1)?, angles(2)?, angles(3)?, angles(4)?, bench.device.zeros::<f64>([n])?);
    let timing = bench.time(&mut out, || match bench.variant.as_str() {
        "std" => arc::on(&a, &b, &c, &d),
        _ => arc_by_math::on(&a, &b, &c, &d),
    })?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: 40 * n })
}
