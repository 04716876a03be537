//! What a call costs on the host when there is almost nothing to compute.
//!
//! On a GPU, or under `scripts/simulate --sample 0`, these times include the driver's own calls.

use std::hint::black_box;
use std::time::Instant;

use kernelsmith::Result;
use kernelsmith::prelude::*;
use kernelsmith_workloads::workload::print_device;

#[elementwise]
fn add(a: f32, b: f32) -> f32 {
    a + b
}

#[reduction(identity = 0.0)]
fn total(a: f32, b: f32) -> f32 {
    a + b
}

#[gather]
fn take(i: u32, values: View<f32, 1>) -> f32 {
    values[[i as usize]]
}

#[stencil]
fn slope(u: Window<f32, 1>) -> f32 {
    u[[1]] - u[[-1]]
}

fn report(device: &Device, name: &str, mut call: impl FnMut() -> Result<()>) -> Result<()> {
    // Fewer than a driver queues before it makes its caller wait.
    const CALLS: u32 = 200;
    let mut best = f64::INFINITY;
    for _ in 0..2000 {
        device.synchronize()?;
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| call())?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{name:<24} {:.2} µs", best * 1e6 / f64::from(CALLS));
    Ok(())
}

fn main() -> Result<()> {
    let device = &Device::auto()?;
    print_device(device);
    let (a, indices) = (device.array([8], &[1.0; 8])?, device.zeros([8])?);
    let (mut out, mut sum) = (device.zeros([8])?, device.zeros([])?);
    report(device, "in place", || add::update(&mut out, &a))?;
    report(device, "into a target", || add::on(&a, 1.0).run_into(&mut out))?;
    report(device, "into a new array", || add::on(&a, &a).run().map(|array| drop(black_box(array))))?;
    report(device, "two fused kernels", || add::on(add::on(&a, 1.0), &a).run_into(&mut out))?;
    report(device, "a checked gather", || take::on(&indices, &a).run_into(&mut out))?;
    report(device, "a stencil", || slope::on(a.window(Boundary::Clamp)).run_into(&mut out))?;
    report(device, "a reduction", || total::on(&a).run_into(&mut sum))
}
