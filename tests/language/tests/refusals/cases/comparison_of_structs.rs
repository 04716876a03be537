use kernelsmith::prelude::*;

#[derive(Clone, Copy, PartialEq, Element)]
struct Point {
    x: f32,
}

#[elementwise]
fn kernel(p: Point, q: Point) -> bool {
    p == q
}

fn main() {}
