//! The budgets of sorts, top-k and neighbours.
//!
//! Each launch of a long sort needs all of the one before, so those are small enough for a sample to hold every block.

use anyhow::Result;
use kernelsmith::prelude::*;
use kernelsmith_kernels::neighbours::{CellList, count};
use kernelsmith_kernels::small::Vector;
use kernelsmith_kernels::sort::{argsort, sort};

use crate::counts::Counts;
use crate::harness::{hash, unit};
use crate::table::Table;

const LONG: usize = 200_000;
const ROWS_LENGTH: usize = 2_200_000;

fn counted<T: kernelsmith::Value>(
    table: &mut Table,
    name: &'static str,
    device: &Device,
    expr: Expr<T>,
    launches: f64,
) -> Result<Counts> {
    let counts = Counts::of(device, expr)?;
    table.kernel = name;
    table.in_registers(&counts);
    table.at_most("launches", counts.launches(), launches);
    Ok(counts)
}

/// `least` is the bytes for each key of one read to count the digits, and then one read and one write for each digit.
fn long<K, T: Element>(
    table: &mut Table,
    name: &'static str,
    expr: Expr<T>,
    digits: usize,
    least: usize,
) -> Result<()> {
    // Each byte of a key has a launch, though that returns at once if the keys all agree in it.
    let counts = counted(table, name, &expr.device()?, expr, (2 + size_of::<K>()) as f64)?;
    table.at_most(
        "bytes over a read and a write for each digit",
        counts.sum("/global_bytes") / (least * LONG) as f64,
        1.3,
    );
    table.at_most("instructions for each key and digit", counts.instructions() / (digits * LONG) as f64, 200.0);
    table.overlapped(&counts);
    Ok(())
}

fn sorts(table: &mut Table, device: &Device) -> Result<()> {
    let floats = device.array_from_vec([LONG], (0..LONG).map(|at| hash(at, 1) as i32 as f32).collect())?;
    long::<f32, _>(table, "sort of f32", sort(&floats, 0), 4, 4 + 4 * 8)?;
    long::<f32, _>(table, "argsort of f32", argsort(&floats, 0), 4, 4 + 12 + 3 * 16)?;
    let labels = device.array_from_vec([LONG], (0..LONG).map(|at| i64::from(hash(at, 2) >> 16)).collect())?;
    long::<i64, _>(table, "sort of i64 below 65,536", sort(&labels, 0), 2, 8 + 2 * 16)?;

    let counts = counted(table, "top 2,000", device, Expr::new(&floats).top_k(2000, 0), 11.0)?;
    // The keys are read once for each digit of the threshold, and once more to pick the best.
    table.traffic(&counts, 4 * LONG, 6.0);

    // With fewer rows, a block would take less than a tile of them, so as to give every SM some work.
    let floats =
        device.array_from_vec([ROWS_LENGTH], (0..ROWS_LENGTH).map(|at| hash(at, 1) as i32 as f32).collect())?;
    for (name, length, instructions) in [("sort of rows of 16", 16, 330.0), ("sort of rows of 1,000", 1000, 780.0)] {
        let rows = floats.reshape([ROWS_LENGTH / length, length])?;
        let counts = counted(table, name, device, sort(&rows, 1), 1.0)?;
        table.traffic(&counts, 8 * ROWS_LENGTH, 1.1);
        table.at_most("instructions for each key", counts.instructions() / ROWS_LENGTH as f64, instructions);
    }
    Ok(())
}

/// Each point has about 50 neighbours, among 330 points in the cells around it. So few points are sorted in one launch.
fn neighbours(table: &mut Table, device: &Device) -> Result<()> {
    let point = |point: usize| Vector::<f32, 3>(std::array::from_fn(|axis| unit(3 * point + axis, 3) as f32));
    let points = device.array_from_vec([6000], (0..6000).map(point).collect())?;
    let found = CellList::periodic(&points, 0.124, [1.0; 3]).for_each_point(count::on);
    let counts = counted(table, "neighbours", device, found, 4.0)?;
    table.at_most("instructions for each point", counts.instructions() / points.len() as f64, 16_000.0);
    table.at_most("bytes for each point", counts.sum("/global_bytes") / points.len() as f64, 4200.0);
    Ok(())
}

pub fn run(table: &mut Table, device: &Device) -> Result<()> {
    [sorts, neighbours].iter().try_for_each(|rows| rows(table, device))
}
