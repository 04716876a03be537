use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: f32) -> f32 {
    x + y
}

fn main() {}
