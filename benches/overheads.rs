//! What a call costs on the CPU path when there is almost nothing to compute.

use std::hint::black_box;
use std::time::Instant;

use kernelsmith::Result;
use kernelsmith::prelude::*;

#[elementwise]
fn add(a: f32, b: f32) -> f32 {
    a + b
}

#[reduction(identity = 0.0)]
fn total(a: f32, b: f32) -> f32 {
    a + b
}

fn report(name: &str, mut call: impl FnMut() -> Result<()>) -> Result<()> {
    const CALLS: u32 = 1000;
    let mut best = f64::INFINITY;
    for _ in 0..300 {
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| call())?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{name:<10} {:.2} µs", best * 1e6 / f64::from(CALLS));
    Ok(())
}

fn main() -> Result<()> {
    let device = Device::cpu();
    let (a, mut out) = (device.array([8], &[1.0; 8])?, device.zeros([8])?);
    report("update", || add::update(&mut out, &a))?;
    report("run_into", || add::on(&a, 1.0).run_into(&mut out))?;
    report("run", || add::on(&a, &a).run().map(|array| drop(black_box(array))))?;
    report("value", || total::on(&a).value().map(|sum| _ = black_box(sum)))
}
