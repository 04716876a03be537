use kernelsmith::prelude::*;

#[elementwise(update = y)]
fn kernel(x: f32) -> f32 {
    x
}

fn main() {}
