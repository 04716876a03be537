use kernelsmith::prelude::*;

#[derive(Clone, Copy, Element)]
struct Point {
    x: f32,
}

#[helper]
impl Point {
    fn norm(self) -> f32 {
        dbg!(self.x)
    }
}

#[elementwise]
fn kernel(p: Point) -> f32 {
    p.norm()
}

fn main() {}
