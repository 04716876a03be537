use kernelsmith::prelude::*;

#[derive(Clone, Copy, Element)]
struct Point {
    x: f32,
}

#[helper]
impl Point {
    fn flip(&mut self) {
        self.x = -self.x;
    }
}

trait Mine {
    fn flip(&self) {}
}

impl Mine for Point {}

#[allow(unused_mut)]
#[elementwise]
fn kernel(mut p: Point) -> Point {
    p.flip();
    p
}

fn main() {}
