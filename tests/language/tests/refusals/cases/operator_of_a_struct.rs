use kernelsmith::prelude::*;

#[derive(Clone, Copy, PartialEq, Element)]
struct Point {
    x: f32,
}

impl std::ops::Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x }
    }
}

#[elementwise]
fn kernel(p: Point) -> Point {
    p + p
}

fn main() {}
