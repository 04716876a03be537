//! Times compaction, segments and sparse matrices.

use kernelsmith::prelude::*;
use kernelsmith::{Result, Segments};
use kernelsmith_kernels::sparse::Csr;
use kernelsmith_kernels::{index, segment};

use crate::harness::{Bench, Report, Timing, checksum, hash};
use crate::jobs::Job;

pub const JOBS: &[Job] = &[
    Job { name: "compress", variants: &[], run: compress },
    Job { name: "nonzero", variants: &[], run: nonzero },
    Job { name: "run_lengths", variants: &[], run: run_lengths },
    Job { name: "unique", variants: &[], run: unique },
    Job { name: "segment_sum", variants: &[], run: |bench| segments(bench, false) },
    Job { name: "segment_scan", variants: &[], run: |bench| segments(bench, true) },
    Job { name: "csr_even", variants: &[], run: |bench| product(bench, |row| 1 + hash(row, 1) % 63, anywhere) },
    Job { name: "csr_power_law", variants: &[], run: |bench| product(bench, power_law, anywhere) },
    Job { name: "csr_banded", variants: &[], run: |bench| product(bench, |_| 5, in_band) },
];

/// The result's length depends on the data, so each run makes a new one.
fn time_new<R>(bench: &Bench, work: impl Fn() -> Result<R>) -> Result<(Timing, R)> {
    let mut result = None;
    let timing = bench.best_of(&mut || {
        drop(result.take());
        result = Some(work()?);
        bench.device.synchronize()
    })?;
    Ok((timing, result.expect("it has run")))
}

fn length(bench: &Bench) -> usize {
    bench.length(1 << 24, 20_000)
}

/// Half of the elements are kept.
fn compress(bench: &Bench) -> Result<Report> {
    let n = length(bench);
    let (mask, x) = (bench.array(&[n], |i| hash(i, 1).is_multiple_of(2))?, bench.uniform::<f32>(&[n], 2)?);
    let (timing, kept) = time_new(bench, || index::compress(&mask, &x))?;
    Ok(Report { timing, checksum: checksum(kept.view())?, compulsory_bytes: 5 * n + 4 * kept.len() })
}

/// One element in 50 is true.
fn nonzero(bench: &Bench) -> Result<Report> {
    let mask = bench.array(&[length(bench)], |i| hash(i, 1).is_multiple_of(50))?;
    let (timing, places) = time_new(bench, || index::nonzero(&mask))?;
    Ok(Report { timing, checksum: checksum(places.view())?, compulsory_bytes: mask.len() + 8 * places.len() })
}

/// A run has eight elements on average.
fn run_lengths(bench: &Bench) -> Result<Report> {
    let mut label = 0;
    let labels = bench.array(&[length(bench)], |i| {
        label += i32::from(hash(i, 1).is_multiple_of(8));
        label
    })?;
    let (timing, (firsts, lengths)) = time_new(bench, || index::run_lengths(&labels))?;
    let checksum = checksum(firsts.view())? + 2.0 * checksum(lengths.view())?;
    Ok(Report { timing, checksum, compulsory_bytes: 4 * labels.len() + 12 * firsts.len() })
}

/// Each value occurs about 16 times.
fn unique(bench: &Bench) -> Result<Report> {
    let n = length(bench) / 4;
    let x = bench.array(&[n], |i| hash(hash(i, 1) as usize % (n / 16), 2) as i32)?;
    let (timing, (values, counts)) = time_new(bench, || index::unique(&x))?;
    let checksum = checksum(values.view())? + 2.0 * checksum(counts.view())?;
    Ok(Report { timing, checksum, compulsory_bytes: 4 * n + 12 * values.len() })
}

/// The share of rows that have over `x` entries falls as `3 / x`. So half of them have under 6, and a few have over 100,000.
fn power_law(row: usize) -> u32 {
    (3 << 24) / ((hash(row, 1) >> 8) + 64)
}

/// The offsets of some rows, and the number of their entries.
fn rows(bench: &Bench, length_of: fn(usize) -> u32) -> Result<(Array<u32>, usize)> {
    let mut entries = 0;
    let starts = bench.array(&[bench.length(262_144, 600) + 1], |row| {
        entries += row.checked_sub(1).map_or(0, length_of);
        entries
    })?;
    Ok((starts, entries as usize))
}

fn segments(bench: &Bench, scans: bool) -> Result<Report> {
    let (starts, entries) = rows(bench, power_law)?;
    let (x, segments) = (bench.uniform::<f64>(&[entries], 2)?, Segments::new(&starts, entries)?.stored()?);
    let mut out = bench.device.zeros([if scans { entries } else { segments.count() }])?;
    let timing = bench
        .time(&mut out, || if scans { segment::cumulative_sum(&x, &segments) } else { segment::sum(&x, &segments) })?;
    Ok(Report {
        timing,
        checksum: checksum(out.view())?,
        compulsory_bytes: 8 * (entries + out.len()) + 4 * starts.len(),
    })
}

fn anywhere(entry: usize) -> u32 {
    hash(entry, 2)
}

/// The columns of a 5-point stencil, on a grid that is 512 cells wide.
fn in_band(entry: usize) -> u32 {
    (entry / 5) as u32 + [0, 511, 512, 513, 1024][entry % 5]
}

fn product(bench: &Bench, length_of: fn(usize) -> u32, column_of: fn(usize) -> u32) -> Result<Report> {
    let (starts, entries) = rows(bench, length_of)?;
    let n = starts.len() - 1;
    let (columns, values) =
        (bench.array(&[entries], |k| column_of(k) % n as u32)?, bench.uniform::<f64>(&[entries], 3)?);
    let (matrix, x) = (Csr::new([n, n], &starts, &columns, &values)?, bench.uniform::<f64>(&[n], 4)?);
    let mut out = bench.device.zeros([n])?;
    let timing = bench.time(&mut out, || matrix.spmv(&x))?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: 12 * entries + 20 * n + 4 })
}
