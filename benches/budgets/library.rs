//! The budgets of the library's algorithms.

use anyhow::Result;
use kernelsmith::prelude::*;
use kernelsmith_kernels::histogram::bincount;
use kernelsmith_kernels::linalg::matmul;

use crate::counts::Counts;
use crate::table::Table;

fn products(table: &mut Table, device: &Device) -> Result<()> {
    let (a, bias) = (device.zeros::<f64>([6, 1536, 1536])?, device.zeros::<f64>([1536])?);
    let mut plain_bytes = None;
    for (name, left, right) in [
        ("matmul of rows", a.view(), a.swap_axes(1, 2)?),
        ("matmul", a.view(), a.view()),
        ("matmul of columns", a.swap_axes(1, 2)?, a.view()),
    ] {
        let counts = table.kernel(name, device, matmul(left, right) + &bias)?;
        table.pairwise(&counts, a.len() * 1536);
        table.at_most("launches", counts.launches(), 1.0);
        let bytes = counts.sum("/global_bytes");
        table.at_most("bytes over those of the first layout", bytes / *plain_bytes.get_or_insert(bytes), 1.02);
    }
    Ok(())
}

fn counts(table: &mut Table, device: &Device) -> Result<()> {
    let labels = device.zeros::<u32>([1 << 24])?;
    let counts = Counts::of(device, bincount(&labels, 1000))?;
    table.kernel = "bincount";
    table.traffic(&counts, 4 * labels.len(), 1.5);
    Ok(())
}

pub fn run(table: &mut Table, device: &Device) -> Result<()> {
    [products, counts].iter().try_for_each(|rows| rows(table, device))
}
