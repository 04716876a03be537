use kernelsmith::prelude::*;

#[derive(Clone, Copy, Element)]
struct Point {
    x: f32,
}

trait Add {
    fn add(self, other: Self) -> Self;
}

#[helper]
impl Add for Point {
    fn add(self, _: Self) -> Self {
        self
    }
}

impl std::ops::Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        other
    }
}

fn main() {}
