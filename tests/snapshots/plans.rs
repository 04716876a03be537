//! What `explain` says of each kind of plan, on the CPU and on the simulator's H100.

use anyhow::Result;
use kernelsmith::prelude::*;

#[elementwise]
fn subtract(a: f32, b: f32) -> f32 {
    a - b
}

#[elementwise]
fn exponential(x: f32) -> f32 {
    x.exp()
}

#[elementwise]
fn divide(a: f32, b: f32) -> f32 {
    a / b
}

#[elementwise]
fn drive(step: usize) -> f32 {
    (step as f32).sin()
}

#[reduction(identity = 0.0)]
fn total(a: f32, b: f32) -> f32 {
    a + b
}

#[reduction(identity = f32::NEG_INFINITY)]
fn greatest(a: f32, b: f32) -> f32 {
    a.max(b)
}

#[stencil]
fn wave(u: Window<f32, 2>, previous: f32) -> f32 {
    (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]]) / 2.0 - previous
}

#[gather]
fn probe(u: View<f32, 2>) -> f32 {
    u[[7, 7]]
}

#[pairwise(init = 0.0)]
fn product(sum: f32, x: f32, y: f32) -> f32 {
    x.mul_add(y, sum)
}

fn zeros(device: &Device, shape: &[usize]) -> Expr<'static, f32> {
    device.zeros(shape).unwrap().into()
}

fn softmax(device: &Device) -> Expr<'static, f32> {
    let x = zeros(device, &[64, 1000]);
    let powers = exponential::on(subtract::on(x.clone(), greatest::on(x).keep_axis(1)));
    divide::on(powers.clone(), total::on(powers).keep_axis(1))
}

/// The grid fits any cache, so the CPU's plan does not depend on the processor.
fn waves(device: &Device) -> Expr<'static, f32> {
    let start = zeros(device, &[128, 128]);
    iterate(25, (start.clone(), start), |(u, previous), _| (wave::on(u.window(Boundary::Wrap), previous), u)).unzip().0
}

fn driven_waves(device: &Device) -> Expr<'static, f32> {
    iterate(25, zeros(device, &[128, 128]), |u, step| wave::on(u.window(Boundary::Wrap), drive::on(step)))
}

fn probed_waves(device: &Device) -> Expr<'static, f32> {
    let state = (zeros(device, &[16, 16]), zeros(device, &[10]));
    let step = |(u, trace): (Expr<'static, f32>, Expr<'static, f32>), step| {
        (wave::on(u.window(Boundary::Clamp), 0.0), scatter(step, probe::on(u)).onto(trace))
    };
    iterate(10, state, step).unzip().1
}

fn nested_loops(device: &Device) -> Expr<'static, f32> {
    let source = exponential::on(zeros(device, &[16, 16]));
    iterate(3, zeros(device, &[16, 16]), |outer, _| {
        let inner = iterate(4, outer.clone(), |u, _| wave::on(u.window(Boundary::Clamp), source));
        subtract::on(inner, total::on(outer).all())
    })
}

fn weighted_bins(device: &Device) -> Expr<'static, f32> {
    let bins = Expr::from(device.zeros::<u32>([1000]).unwrap());
    total::on(exponential::on(zeros(device, &[1000]))).scatter(bins).onto(zeros(device, &[10]))
}

fn nearest(device: &Device) -> Expr<'static, f32> {
    product::on(zeros(device, &[200, 4]), zeros(device, &[100_000, 4])).bottom_k(3, 1).unzip().0
}

macro_rules! plans {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() -> Result<()> {
            let text = super::$name(&Device::cpu()).explain()? + "\n" + &super::$name(&Device::cuda(0)?).explain()?;
            insta::with_settings!({snapshot_path => "plans", prepend_module_to_snapshot => false, omit_expression => true}, {
                insta::assert_snapshot!(stringify!($name), text);
            });
            Ok(())
        }
    )*};
}

mod explained {
    use super::*;

    plans!(softmax waves driven_waves probed_waves nested_loops weighted_bins nearest);
}
