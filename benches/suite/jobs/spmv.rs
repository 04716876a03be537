//! NPBench's spmv multiplies a CSR matrix by a vector. It has size L's rows, each with 1 to 63 random columns.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::harness::{Bench, Report, checksum, hash};

#[gather]
fn row_product(start: u32, end: u32, columns: View<u32, 1>, values: View<f64, 1>, x: View<f64, 1>) -> f64 {
    let mut sum = 0.0;
    for k in start as usize..end as usize {
        sum += values[[k]] * x[[columns[[k]] as usize]];
    }
    sum
}

pub fn run(bench: &Bench) -> Result<Report> {
    let (n, mut entries) = (bench.size(262_144, 2048), 0);
    let starts = bench.array(&[n + 1], |row| {
        entries += if row == 0 { 0 } else { 1 + hash(row - 1, 1) % 63 };
        entries
    })?;
    let entries = entries as usize;
    let (columns, values) = (bench.array(&[entries], |k| hash(k, 2) % n as u32)?, bench.uniform::<f64>(&[entries], 3)?);
    let (x, mut out) = (bench.uniform::<f64>(&[n], 4)?, bench.device.zeros::<f64>([n])?);
    let (firsts, ends) = (starts.slice_axis(0, ..n)?, starts.slice_axis(0, 1..)?);
    let timing = bench.time(&mut out, || row_product::on(&firsts, &ends, &columns, &values, &x))?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: 12 * entries + 20 * n + 4 })
}
