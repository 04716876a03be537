use kernelsmith::prelude::*;

fn square(x: f32) -> f32 {
    x * x
}

#[elementwise]
fn kernel(x: f32) -> f32 {
    square(x) + 1.0
}

fn main() {}
