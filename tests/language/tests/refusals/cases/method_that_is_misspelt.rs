use kernelsmith::prelude::*;

#[derive(Clone, Copy, Element)]
struct Point {
    x: f32,
}

#[helper]
impl Point {
    fn length(self) -> f32 {
        self.x
    }
}

#[elementwise]
fn kernel(p: Point) -> f32 {
    p.lenght()
}

fn main() {}
