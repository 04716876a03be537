use kernelsmith::prelude::*;

#[derive(Clone, Copy, PartialEq, Element)]
struct Point {
    x: f32,
}

impl Point {
    fn norm(self) -> f32 {
        self.x
    }
}

#[elementwise]
fn kernel(p: Point) -> f32 {
    p.norm()
}

fn main() {}
