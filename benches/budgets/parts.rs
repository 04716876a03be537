//! The budgets of the plain forms, held for views of expressions, writable slices, batches and valid boundaries.

use anyhow::Result;
use kernelsmith::prelude::*;

use crate::counts::Counts;
use crate::schedules::{count, dot, laplacian, laplacian_3d, total};
use crate::table::Table;

#[elementwise]
fn twice(x: f32) -> f32 {
    2.0 * x
}

#[stencil]
fn smooth(u: Window<f32, 1>) -> f32 {
    u[[-1]] + 2.0 * u[[0]] + u[[1]]
}

fn views(table: &mut Table, device: &Device) -> Result<()> {
    let (square, images) = (device.zeros::<f32>([4096, 4096])?, device.zeros::<f32>([64, 64, 64, 64])?);
    let counts = table.kernel("transposed expression", device, (2.0 * &square + 1.0).t())?;
    table.streaming(&counts, 8 * square.len(), 1.1);
    table.at_most("launches", counts.launches(), 1.0);
    let counts = Counts::of(device, total::on(twice::on(&images)).axes([0, 2, 3]))?;
    table.filling("sum over three axes", &counts);
    table.traffic(&counts, 4 * images.len(), 1.1);
    Ok(())
}

fn slices(table: &mut Table, device: &Device) -> Result<()> {
    let (tile, mut atlas) = (device.zeros::<f32>([4096, 4096])?, device.zeros::<f32>([4096, 8192])?);
    let counts = Counts::during(device, || twice::on(&tile).run_into(atlas.slice_axis_mut(1, 1024..5120)?))?;
    let counts = table.counted("a tile written into an atlas", counts);
    table.streaming(&counts, 8 * tile.len(), 1.02);
    table.wide(&counts);
    let counts = Counts::during(device, || twice::update(atlas.slice_axis_mut(1, 1024..5120)?))?;
    let counts = table.counted("a tile updated in place", counts);
    table.streaming(&counts, 8 * tile.len(), 1.02);
    // Each access of a warp then touches five sectors for the bytes of four.
    let counts = Counts::during(device, || twice::on(&tile).run_into(atlas.slice_axis_mut(1, 3..4099)?))?;
    let counts = table.counted("a tile written off a sector's edge", counts);
    table.streaming(&counts, 8 * tile.len(), 1.15);
    let counts = Counts::during(device, || twice::on(&tile).run_into(atlas.slice_axis_mut(1, ..4096)?.t_mut()))?;
    let counts = table.counted("a tile written transposed", counts);
    table.streaming(&counts, 8 * tile.len(), 1.1);
    let step = laplacian::on(tile.window(Boundary::Clamp));
    let counts = Counts::during(device, || step.clone().run_into(atlas.slice_axis_mut(1, 1024..5120)?))?;
    let counts = table.counted("a stencil written into an atlas", counts);
    table.stencil(&counts, 8 * tile.len());

    let (labels, mask) = (device.zeros::<u32>([1 << 24])?, device.full([1 << 24], true)?);
    let mut bins = device.zeros::<u32>([256, 3])?;
    let histogram = count::on(1).scatter(&labels).only_where(&mask);
    let counts = Counts::during(device, || histogram.clone().update(bins.index_axis_mut(1, 1)?))?;
    table.kernel = "a masked histogram into a column";
    table.traffic(&counts, 5 * labels.len(), 1.5);
    Ok(())
}

fn batches(table: &mut Table, device: &Device) -> Result<()> {
    let cells = device.zeros::<f32>([1 << 24])?;
    let (lines, planes) = (cells.reshape([16_384, 1024])?, cells.reshape([4, 4, 1024, 1024])?);
    let volumes = cells.reshape([4, 64, 256, 256])?;
    for (name, expr) in [
        ("a batch of lines", smooth::on(lines.window(Boundary::Clamp))),
        ("a batch of planes", laplacian::on(planes.window(Boundary::Clamp))),
        ("a batch of volumes", laplacian_3d::on(volumes.window(Boundary::Clamp))),
    ] {
        let counts = Counts::of(device, expr)?;
        table.filling(name, &counts);
        table.stencil(&counts, 8 * cells.len());
    }
    // The rows of the array and of the result differ in length, so neither starts each row on a sector's edge.
    let counts = Counts::of(device, laplacian::on(cells.reshape([4096, 4096])?.window(Boundary::Valid)))?;
    table.filling("a valid stencil", &counts);
    table.traffic(&counts, 8 * cells.len(), 1.45);

    let (points, factors) = (device.zeros([16, 18_816, 128])?, device.zeros([16, 128, 128])?);
    let counts = table.kernel("a batch of matrix products", device, dot::on(&points, &factors))?;
    table.pairwise(&counts, points.len() * 128);
    table.at_most("launches", counts.launches(), 1.0);
    Ok(())
}

pub fn run(table: &mut Table, device: &Device) -> Result<()> {
    [views, slices, batches].iter().try_for_each(|rows| rows(table, device))
}
