use kernelsmith::prelude::*;

#[derive(Clone, Copy, PartialEq, Element)]
struct Point {
    x: f32,
}

impl Point {
    fn new(x: f32) -> Self {
        Self { x }
    }
}

#[elementwise]
fn kernel(x: f32) -> f32 {
    Point::new(x).x
}

fn main() {}
