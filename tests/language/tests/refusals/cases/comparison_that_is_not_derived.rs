use kernelsmith::prelude::*;

#[derive(Clone, Copy, Element)]
struct Point {
    x: f32,
}

impl PartialEq for Point {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[elementwise]
fn kernel(p: Point, q: Point) -> bool {
    p == q
}

fn main() {}
