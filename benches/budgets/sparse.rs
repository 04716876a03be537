//! The budgets of compaction, segments and sparse matrices. Their work depends on their data, so every block is run.

use anyhow::Result;
use kernelsmith::Segments;
use kernelsmith::prelude::*;
use kernelsmith_kernels::index::{compress, compress_padded, nonzero, run_lengths};
use kernelsmith_kernels::ops::greater;
use kernelsmith_kernels::segment;
use kernelsmith_kernels::sparse::Csr;

use crate::counts::Counts;
use crate::harness::{hash, unit};
use crate::table::Table;

const LENGTH: usize = 1 << 20;

fn line<T: Element>(device: &Device, length: usize, element: impl FnMut(usize) -> T) -> Result<Array<T>> {
    Ok(device.array([length], &Vec::from_iter((0..length).map(element)))?)
}

/// `work` gives its compulsory bytes. They are held against all its launches, those of its sample included.
fn waiting(
    table: &mut Table,
    name: &'static str,
    device: &Device,
    work: impl FnOnce() -> kernelsmith::Result<usize>,
) -> Result<()> {
    let mut compulsory = 0;
    let counts = Counts::during(device, || work().map(|bytes| compulsory = bytes))?;
    table.kernel = name;
    table.in_registers(&counts);
    table.traffic(&counts, compulsory, 1.3);
    Ok(())
}

fn compaction(table: &mut Table, device: &Device) -> Result<()> {
    let (half, x) =
        (line(device, LENGTH, |i| hash(i, 1).is_multiple_of(2))?, line(device, LENGTH, |i| unit(i, 2) as f32)?);
    let (few, bytes) = (line(device, LENGTH, |i| hash(i, 1).is_multiple_of(50))?, line(device, LENGTH, |i| i as u8)?);
    let labels = line(device, LENGTH, |i| hash(i / 4, 3) % 2)?;
    waiting(table, "compress", device, || Ok(5 * LENGTH + 4 * compress(&half, &x)?.len()))?;
    waiting(table, "compress by a test", device, || Ok(4 * LENGTH + 4 * compress(greater::on(&x, 0.9), &x)?.len()))?;
    waiting(table, "compress of bytes", device, || Ok(2 * LENGTH + compress(&half, &bytes)?.len()))?;
    waiting(table, "nonzero of a half", device, || Ok(LENGTH + 8 * nonzero(&half)?.len()))?;
    waiting(table, "nonzero of a fiftieth", device, || Ok(LENGTH + 8 * nonzero(&few)?.len()))?;
    waiting(table, "run_lengths", device, || Ok(4 * LENGTH + 12 * run_lengths(&labels)?.0.len()))?;

    let counts = Counts::of(device, compress_padded(&half, &x, LENGTH))?;
    table.kernel = "compress_padded";
    table.streaming(&counts, 9 * LENGTH, 1.1);
    table.at_most("launches", counts.launches(), 3.0);
    Ok(())
}

/// Each entry of a product also reads a sector of the vector, which only a cache can share with another entry. So the
/// columns here follow each other, and the vector counts as read once for each entry.
fn rows(table: &mut Table, device: &Device) -> Result<()> {
    type Lengths = fn(usize) -> usize;
    let kinds: [([&str; 3], Lengths); 4] = [
        (["sums of even rows", "scans of even rows", "spmv of even rows"], |row| 1 + hash(row, 1) as usize % 63),
        (["sums of power-law rows", "scans of power-law rows", "spmv of power-law rows"], |row| {
            (3 << 24) / ((hash(row, 1) as usize >> 8) + 64)
        }),
        (["sum of one row", "scan of one row", "spmv of one row"], |_| LENGTH),
        (["sums of tiny rows", "scans of tiny rows", "spmv of tiny rows"], |row| hash(row, 1) as usize % 4),
    ];
    let (values, columns) =
        (device.zeros::<f64>([LENGTH / 2])?, line(device, LENGTH / 2, |entry| entry as u32 % 1024)?);
    let (entries, x) = (values.len(), device.zeros([1024])?);
    for ([sums, scans, products], length_of) in kinds {
        let mut starts = vec![0];
        while starts[starts.len() - 1] < entries {
            starts.push(entries.min(starts[starts.len() - 1] + length_of(starts.len())));
        }
        let height = starts.len() - 1;
        let matrix = Csr::new([height, 1024], &device.array([height + 1], &starts)?, &columns, &values)?;
        let segments: &Segments = matrix.rows();
        for (name, expr, compulsory) in [
            (sums, segment::sum(&values, segments), 8 * entries + 16 * height),
            (scans, segment::cumulative_sum(&values, segments), 16 * entries + 8 * height),
            (products, matrix.spmv(&x), 20 * entries + 16 * height),
        ] {
            let counts = Counts::of(device, expr)?;
            table.kernel = name;
            table.in_registers(&counts);
            table.streaming(&counts, compulsory, 1.2);
            table.at_most("launches", counts.launches(), 2.0);
        }
    }
    Ok(())
}

pub fn run(table: &mut Table, device: &Device) -> Result<()> {
    compaction(table, device)?;
    rows(table, device)
}
