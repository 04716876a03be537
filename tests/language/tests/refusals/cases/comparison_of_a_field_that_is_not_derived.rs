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

#[derive(Clone, Copy, PartialEq, Element)]
enum Place {
    Nowhere,
    At(Point),
}

#[elementwise]
fn kernel(p: Place, q: Place) -> bool {
    p == q
}

fn main() {}
