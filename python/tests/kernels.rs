//! The kernels that most tests share, so that they are built once.

use num_complex::Complex;

/// Adds one.
///
/// That is all.
#[elementwise]
fn add_one(x: f64) -> f64 {
    x + 1.0
}

#[elementwise]
fn axpy(a: f32, x: f32, y: f32) -> f32 {
    a * x + y
}

#[elementwise]
fn scale<T: Number>(x: T, factor: T) -> T {
    x * factor
}

#[elementwise]
fn same<T: Element>(x: T) -> T {
    x
}

type Half = half::f16;
type Brain = half::bf16;
type Wave = Complex<f32>;

#[elementwise]
fn divide(x: i32, y: i32) -> (i32, i32) {
    (x / y, x % y)
}

#[elementwise]
fn swap((a, b): (f64, f64)) -> (f64, f64) {
    (b, a)
}

#[elementwise]
fn choose(mask: bool, x: u8) -> u8 {
    if mask { x } else { 0 }
}

#[elementwise]
fn root(x: f64) -> f64 {
    assert!(x >= 0.0, "no real root");
    x.sqrt()
}

#[elementwise]
fn at_least(x: f64, bound: f64) -> bool {
    x >= bound
}

#[elementwise]
fn add_step(x: f64, step: usize) -> f64 {
    x + step as f64
}

#[reduction(identity = 0.0)]
fn total(a: f64, b: f64) -> f64 {
    a + b
}

#[gather]
fn look_up(index: usize, table: View<f64, 1>) -> f64 {
    table[index]
}

#[gather]
fn flag_at(index: usize, table: View<bool, 1>) -> bool {
    table[index]
}

#[gather]
fn row_of(index: i64, table: View<f64, 2>) -> View<f64, 1> {
    table.at([index as usize])
}

#[stencil]
fn wave(u: Window<f32, 2>, previous: f32) -> f32 {
    (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]]) / 2.0 - previous
}

#[pairwise(init = 0.0)]
fn dot(sum: f64, x: f64, y: f64) -> f64 {
    sum + x * y
}

#[derive(Clone, Copy, Element)]
struct Point {
    x: f32,
    y: f32,
    z: f32,
}

#[elementwise]
fn moved(point: Point, by: [f32; 3]) -> Point {
    Point { x: point.x + by[0], y: point.y + by[1], z: point.z + by[2] }
}

#[derive(Clone, Copy, Element)]
enum Rounding {
    Down,
    ToMultiple { of: f64 },
}

#[derive(Clone, Copy, Element)]
struct Settings {
    rounding: Rounding,
    limit: Option<u8>,
}

#[elementwise]
fn rounded(x: f64, settings: Settings) -> f64 {
    let x = match settings.rounding {
        Rounding::Down => x.floor(),
        Rounding::ToMultiple { of } => (x / of).round() * of,
    };
    settings.limit.map_or(x, |limit| x.min(limit as f64))
}

#[elementwise]
fn positive(x: f64) -> Option<f64> {
    (x > 0.0).then_some(x)
}

#[elementwise]
fn or_else(x: Option<f64>, fallback: f64) -> f64 {
    x.unwrap_or(fallback)
}

#[elementwise]
fn between(from: f64, out: f64) -> f64 {
    out - from
}
