use kernelsmith::prelude::*;

#[derive(Clone, Copy)]
struct Point {
    x: f32,
}

#[elementwise]
fn kernel(p: Point) -> f32 {
    p.x
}

fn main() {}
