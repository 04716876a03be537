//! The IR of a few kernels, which between them have every kind of statement and expression.

use kernelsmith::prelude::*;
use kernelsmith_codegen::syntax::Description;
use kernelsmith_codegen::{Kernel, Options};
use num_complex::Complex;

/// An attribute puts a hidden `__describe` beside its function. `options` must repeat those of the attribute.
///
/// Overflow checks are turned on, so that the text is the same in every profile.
fn ir_of(description: Description, options: Options) -> String {
    let description = Description { overflow_checks: || true, ..description };
    Kernel::new(&description, options, || true).unwrap().ir()
}

/// `docs/architecture.md` shows this one at every stage.
#[elementwise]
fn share(people: u32) -> f32 {
    (12 / people) as f32
}

#[elementwise]
fn mean(total: i32, count: i32) -> i32 {
    (total + count / 2) / count
}

#[helper]
fn square<T: Float>(x: T) -> T {
    x * x
}

#[helper]
fn checked_root(x: f64) -> f64 {
    assert!(x >= 0.0);
    x.sqrt()
}

#[elementwise]
fn calls(a: f32, b: f64) -> f64 {
    checked_root(square(a) as f64 + square(b)).exp()
}

#[elementwise]
fn branches(code: u8, x: f32) -> f32 {
    let scale = if x < 0.0 && code != 0 { -1.0 } else { 1.0 };
    match code {
        0 | 1 => x.clamp(0.0, 1.0),
        n @ 2..=9 if x > 1.0 => scale * f32::from(n),
        _ => return 0.0,
    }
}

#[elementwise]
fn loops(mut n: u32) -> u32 {
    let mut steps = 0u32;
    while n > 1 {
        n >>= 1;
        steps = steps.wrapping_add(1);
    }
    for i in (0..=steps).rev().step_by(2) {
        if i == 3 {
            continue;
        }
        n ^= i;
    }
    (0..4).map(|i| n.rotate_left(i)).sum()
}

#[derive(Clone, Copy, Element)]
struct Particle {
    mass: f32,
    position: [f32; 2],
}

#[elementwise]
fn aggregates(particle: Particle, axis: usize, z: Complex<f32>) -> (Particle, Complex<f32>) {
    const WEIGHTS: [f32; 2] = [0.25, 0.75];
    let mut position = [particle.mass; 2];
    position[axis] = particle.position[1] * WEIGHTS[axis & 1];
    (Particle { position, ..particle }, Complex::new(z.im, 1.0) * 2.0 + z.conj())
}

#[gather]
fn views(i: u32, table: View<f32, 2>) -> (f32, View<f32, 1>) {
    (table[[0, table.len() % 2]], table.at([i as usize]))
}

#[stencil]
fn window(u: Window<f32, 1>) -> f32 {
    u[[-1]] - u[[1]] * u.position()[0] as f32
}

#[stencil(radius = 3)]
fn checked_window(u: Window<f32, 1>, wind: isize) -> f32 {
    u[[wind]]
}

macro_rules! snapshots {
    ($($kernel:ident: $options:expr;)*) => {
        #[test]
        fn each_construct() {
            insta::with_settings!({snapshot_path => "ir", prepend_module_to_snapshot => false, omit_expression => true}, {
                $(insta::assert_snapshot!(stringify!($kernel), ir_of($kernel::__describe(), $options));)*
            });
        }
    };
}

snapshots! {
    share: Options::default();
    mean: Options::default();
    calls: Options::default();
    branches: Options::default();
    loops: Options::default();
    aggregates: Options::default();
    views: Options::default();
    window: Options::default();
    checked_window: Options { radius: Some(3), ..Options::default() };
}
