use kernelsmith::prelude::*;

#[derive(Clone, Copy, Element)]
struct Point {
    x: f32,
}

impl Point {
    #[helper]
    fn norm(self) -> f32 {
        self.x
    }
}

fn main() {}
