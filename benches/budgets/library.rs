//! The budgets of the library's algorithms.

use anyhow::Result;
use kernelsmith::prelude::*;
use kernelsmith::{Loop, map};
use kernelsmith_kernels::filter::median_filter;
use kernelsmith_kernels::histogram::{bincount, weighted_even};
use kernelsmith_kernels::linalg::matmul;
use kernelsmith_kernels::random::{Key, uniforms};
use kernelsmith_kernels::sample::bilinear;

use crate::counts::{Counts, driver_calls_during};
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

    // Floats are added in order, so the updates are sorted by their bins first. A sample of a sort would race.
    let x = uniforms::<f64>(device, [1 << 16], Key::new(1)).reference()?.to_device(device)?;
    let counts = Counts::of(device, weighted_even(&x, &x, 384, 0.125, 0.875))?;
    table.kernel = "weighted histogram";
    table.traffic(&counts, 16 * x.len(), 7.5);
    table.at_most("launches", counts.launches(), 8.0);
    Ok(())
}

fn images(table: &mut Table, device: &Device) -> Result<()> {
    let shape = [2048; 2];
    let on_host = |values: Expr<f32>| values.run()?.to_device(device);
    let image = on_host(uniforms(&Device::cpu(), shape, Key::new(1)))?;
    let scaled = |axis| on_host(map!(Device::cpu().positions(shape, axis), |at| at as f32 * 0.999));
    let counts = Counts::of(device, bilinear(&image, &scaled(0)?, &scaled(1)?, Boundary::Wrap))?;
    table.filling("bilinear", &counts);
    // Each of the four corners asks for the image, and only a cache can share those reads.
    table.traffic(&counts, 16 * image.len(), 2.0);

    for (name, size, bytes, instructions) in [("median of 3 × 3", 3, 1.3, 140.0), ("median of 5 × 5", 5, 1.55, 4300.0)]
    {
        let counts = Counts::of(device, median_filter(&image, [size; 2], Boundary::Clamp))?;
        table.filling(name, &counts);
        table.traffic(&counts, 8 * image.len(), bytes);
        table.at_most("instructions for each cell", counts.instructions() / image.len() as f64, instructions);
    }
    Ok(())
}

fn stopping(table: &mut Table, device: &Device) -> Result<()> {
    let (x, steps) = (device.zeros::<f32>([1 << 14])?, 200);
    let looped = Loop::new(1 << 30, &x, |x, _| x + 1.0).until(|_, step| map!(step, |step| step == steps));
    let counts = Counts::of(device, looped.clone())?;
    table.kernel = "a loop that stops after 200 of 2³⁰ steps";
    table.traffic(&counts, steps * 8 * x.len(), 1.1);
    table.at_most("launches for each step that is taken", counts.launches() / steps as f64, 4.5);
    let calls = driver_calls_during(|| looped.run().map(drop))?;
    let waits = |name: &str| calls.iter().filter(|call| call.starts_with(name)).count() as f64;
    table.at_most("waits that leave the card idle", waits("cuStreamSynchronize"), 0.0);
    table.at_most("other waits for each step", waits("cuEventSynchronize") / steps as f64, 0.05);
    Ok(())
}

pub fn run(table: &mut Table, device: &Device) -> Result<()> {
    [products, counts, images, stopping].iter().try_for_each(|rows| rows(table, device))
}
