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

#[reduction(identity = f32::NEG_INFINITY)]
fn greatest(a: f32, b: f32) -> f32 {
    a.max(b)
}

#[elementwise]
fn shifted_power(x: f32, shift: f32) -> f32 {
    (x - shift).exp()
}

#[elementwise]
fn divide(a: f32, b: f32) -> f32 {
    a / b
}

#[elementwise]
fn multiply(a: f32, b: f32) -> f32 {
    a * b
}

/// `y + sign * (above / below) * x`.
#[elementwise]
fn advance(y: f32, sign: f32, above: f32, below: f32, x: f32) -> f32 {
    y + sign * (above / below) * x
}

#[stencil]
fn stiffness(u: Window<f32, 1>) -> f32 {
    2.0 * u[[0]] - u[[-1]] - u[[1]]
}

fn softmax(x: &Array<f32>) -> Expr<'_, f32> {
    let powers = shifted_power::on(x, greatest::on(x).keep_axis(1));
    divide::on(powers.clone(), total::on(powers).keep_axis(1))
}

/// The solution, the residual, the direction and the residual's squared norm.
type Solver = (Array<f32>, Array<f32>, Array<f32>, Array<f32>);

fn conjugate_gradient_step((x, r, p, norm): &Solver) -> Expr<'_, (f32, f32, f32, f32)> {
    let product = stiffness::on(p.window(Boundary::Constant(0.0)));
    let curvature = total::on(multiply::on(p, product.clone())).all();
    let x = advance::on(x, 1.0, norm, curvature.clone(), p);
    let r = advance::on(r, -1.0, norm, curvature, product);
    let next_norm = total::on(multiply::on(r.clone(), r.clone())).all();
    Expr::new((x, r.clone(), advance::on(r, 1.0, next_norm.clone(), norm, p), next_norm))
}

/// `explain` numbers each pass.
fn pass_count(explanation: &str) -> usize {
    explanation.lines().filter(|line| line.starts_with(|first: char| first.is_ascii_digit())).count()
}

fn report(device: &Device, name: &str, passes: usize, mut call: impl FnMut() -> Result<()>) -> Result<()> {
    // This is fewer calls than a driver will queue before it makes its caller wait.
    const CALLS: u32 = 200;
    let mut best = f64::INFINITY;
    for _ in 0..2000 {
        device.synchronize()?;
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| call())?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    let call = best * 1e6 / f64::from(CALLS);
    println!("{name:<32} {call:>5.2} µs, or {:.2} µs for each of {passes} passes", call / passes as f64);
    Ok(())
}

fn main() -> Result<()> {
    let device = &Device::auto()?;
    print_device(device);
    let (a, indices) = (device.array([8], &[1.0; 8])?, device.zeros([8])?);
    let (mut out, mut sum) = (device.zeros([8])?, device.zeros([])?);
    report(device, "in place", 1, || add::update(&mut out, &a))?;
    report(device, "into a target", 1, || add::on(&a, 1.0).run_into(&mut out))?;
    report(device, "into a new array", 1, || add::on(&a, &a).run().map(|array| drop(black_box(array))))?;
    report(device, "two fused kernels", 1, || add::on(add::on(&a, 1.0), &a).run_into(&mut out))?;
    report(device, "a checked gather", 1, || take::on(&indices, &a).run_into(&mut out))?;
    report(device, "a stencil", 1, || slope::on(a.window(Boundary::Clamp)).run_into(&mut out))?;
    report(device, "a reduction", 1, || total::on(&a).run_into(&mut sum))?;

    let (table, mut shares) = (device.full([2, 4], 1.0)?, device.zeros([2, 4])?);
    report(device, "a softmax", pass_count(&softmax(&table).explain()?), || softmax(&table).run_into(&mut shares))?;
    let solver = || Result::Ok((device.zeros([8])?, a.to_array()?, a.to_array()?, device.full([], 8.0)?));
    let (state, mut next) = (solver()?, solver()?);
    let passes = pass_count(&conjugate_gradient_step(&state).explain()?);
    report(device, "a step of conjugate gradients", passes, || conjugate_gradient_step(&state).run_into(&mut next))
}
