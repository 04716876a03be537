//! Times sorts, top-k and neighbours.

use kernelsmith::Result;
use kernelsmith::prelude::*;
use kernelsmith_kernels::neighbours::{CellList, count};
use kernelsmith_kernels::small::Vector;
use kernelsmith_kernels::sort::{argsort, sort};

use crate::harness::{Bench, Report, checksum, hash, unit};
use crate::jobs::Job;

pub const JOBS: &[Job] = &[
    Job { name: "sort_f32", variants: &[], run: |bench| sorted(bench, &line(bench), 0, single) },
    Job { name: "sort_f64", variants: &[], run: |bench| sorted(bench, &line(bench), 0, double) },
    Job { name: "sort_i16", variants: &[], run: |bench| sorted(bench, &line(bench), 0, short) },
    Job { name: "sort_rows", variants: &[], run: |bench| sorted(bench, &rows(bench), 1, single) },
    Job { name: "sort_columns", variants: &[], run: |bench| sorted(bench, &square(bench), 0, single) },
    Job { name: "argsort_f32", variants: &[], run: |bench| order(bench, &line(bench), 0, single) },
    Job { name: "argsort_f64", variants: &[], run: |bench| order(bench, &line(bench), 0, double) },
    Job { name: "argsort_i16", variants: &[], run: |bench| order(bench, &line(bench), 0, short) },
    Job { name: "argsort_rows", variants: &[], run: |bench| order(bench, &rows(bench), 1, single) },
    Job { name: "sort_by_key", variants: &[], run: by_key },
    Job { name: "top_100000", variants: &[], run: largest },
    Job {
        name: "neighbours_2d",
        variants: &[],
        run: |bench| neighbours::<2>(bench, bench.size(0.0025, 0.05), f64::INFINITY),
    },
    Job { name: "neighbours_3d", variants: &[], run: |bench| neighbours::<3>(bench, bench.size(0.03, 0.15), 1.0) },
];

fn line(bench: &Bench) -> [usize; 1] {
    [bench.length(10_000_000, 20_000)]
}

fn rows(bench: &Bench) -> [usize; 2] {
    [bench.length(100_000, 50), 100]
}

fn square(bench: &Bench) -> [usize; 2] {
    [bench.length(3000, 70), bench.size(3000, 70)]
}

fn single(index: usize) -> f32 {
    unit(index, 1) as f32 - 0.5
}

/// It has 48 random bits.
fn double(index: usize) -> f64 {
    unit(index, 1) - 0.5 + unit(index, 2) / f64::from(1 << 24)
}

fn short(index: usize) -> i16 {
    hash(index, 1) as i16
}

fn sorted<T: Number>(bench: &Bench, shape: &[usize], axis: usize, key: fn(usize) -> T) -> Result<Report> {
    let (x, mut out) = (bench.array(shape, key)?, bench.device.zeros::<T>(shape)?);
    let timing = bench.time(&mut out, || sort(&x, axis))?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: 2 * size_of::<T>() * x.len() })
}

fn order<T: Number>(bench: &Bench, shape: &[usize], axis: usize, key: fn(usize) -> T) -> Result<Report> {
    let (x, mut out) = (bench.array(shape, key)?, bench.device.zeros::<usize>(shape)?);
    let timing = bench.time(&mut out, || argsort(&x, axis))?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: (size_of::<T>() + 8) * x.len() })
}

fn by_key(bench: &Bench) -> Result<Report> {
    let (keys, values) = (bench.array(&line(bench), single)?, bench.uniform::<f32>(&line(bench), 2)?);
    let mut out = bench.device.zeros::<f32>(keys.shape())?;
    let timing = bench.time(&mut out, || Expr::new(&values).sort_by_key(&keys, 0))?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: 12 * keys.len() })
}

/// Only the values count towards the checksum, since the peers break ties in other ways.
fn largest(bench: &Bench) -> Result<Report> {
    let (x, k) = (bench.array(&line(bench), single)?, bench.size(100_000, 2000));
    let mut out = (bench.device.zeros::<f32>([k])?, bench.device.zeros::<usize>([k])?);
    let timing = bench.time(&mut out, || Expr::new(&x).top_k(k, 0))?;
    Ok(Report { timing, checksum: checksum(out.0.view())?, compulsory_bytes: 4 * x.len() + 12 * k })
}

/// Makes a cell list of points that lie at random in a unit box, and counts each one's neighbours.
fn neighbours<const N: usize>(bench: &Bench, radius: f64, period: f64) -> Result<Report> {
    // However many points there are, each has as many neighbours.
    let (n, radius) = (bench.length(500_000, 1000), radius / (bench.times as f64).powf(1.0 / N as f64));
    let points = bench.array(&[n], |point| Vector::<f64, N>(std::array::from_fn(|axis| unit(N * point + axis, 1))))?;
    let mut out = bench.device.zeros::<u32>([n])?;
    let timing = bench.time(&mut out, || CellList::periodic(&points, radius, [period; N]).for_each_point(count::on))?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: (8 * N + 4) * n })
}
