//! NPBench's azimint_hist (from pyFAI), at size M, takes the mean of the data in each of 1,000 even bins of radius.
//!
//! The library's histogram has no weights, so this scatters a count and a sum together.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::harness::{Bench, Report, checksum};

#[reduction(identity = (f64::INFINITY, f64::NEG_INFINITY))]
fn extremes(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0.min(b.0), a.1.max(b.1))
}

#[elementwise]
fn bins_per_unit(range: (f64, f64), bins: u32) -> f64 {
    bins as f64 / (range.1 - range.0)
}

#[elementwise]
fn bin_of(radius: f64, low: f64, per_unit: f64, bins: u32) -> u32 {
    (((radius - low) * per_unit) as u32).min(bins - 1)
}

#[reduction(identity = (0, 0.0))]
fn tally(a: (u32, f64), b: (u32, f64)) -> (u32, f64) {
    (a.0 + b.0, a.1 + b.1)
}

#[elementwise]
fn mean(tally: (u32, f64)) -> f64 {
    tally.1 / tally.0 as f64
}

pub fn run(bench: &Bench) -> Result<Report> {
    let (n, bins) = bench.size((4_000_000, 1000), (40_000, 1000));
    let (data, radius) = (bench.uniform::<f64>(&[n], 1)?, bench.uniform::<f64>(&[n], 2)?);
    let (no_counts, no_sums) = (bench.device.zeros::<u32>([bins])?, bench.device.zeros::<f64>([bins])?);
    let mut out = bench.device.zeros::<f64>([bins])?;
    let timing = bench.time(&mut out, || {
        let range = extremes::on((&radius, &radius)).all();
        let bin = bin_of::on(&radius, range.clone().unzip().0, bins_per_unit::on(range, bins as u32), bins as u32);
        mean::on(tally::on((1u32, &data)).scatter(bin).onto((&no_counts, &no_sums)))
    })?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: 16 * n + 8 * bins })
}
