use kernelsmith::prelude::*;

#[derive(Clone, Copy, Element)]
struct Point {
    x: f32,
}

#[helper]
impl Point {
    fn iter(self) -> f32 {
        self.x
    }
}

fn main() {}
