use kernelsmith::prelude::*;

#[derive(Clone, Copy, Element)]
struct Point {
    x: f32,
}

#[helper]
impl std::ops::Mul<f32> for Point {
    type Output = f32;

    fn mul(self, factor: f32) -> f32 {
        self.x * factor
    }
}

impl std::ops::Mul<f64> for Point {
    type Output = f32;

    fn mul(self, _: f64) -> f32 {
        7.0
    }
}

#[elementwise]
fn kernel(p: Point) -> f32 {
    p * 2.0
}

fn main() {}
