use kernelsmith::prelude::*;

#[derive(Clone, Copy, Element)]
struct Point {
    x: f32,
}

trait Shape {
    fn area(self) -> f32;
}

#[helper]
impl Shape for Point {
    fn area(self) -> f32 {
        self.x
    }
}

fn main() {}
