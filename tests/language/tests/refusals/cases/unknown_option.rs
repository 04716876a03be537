use kernelsmith::prelude::*;

#[elementwise(fast)]
fn kernel(x: f32) -> f32 {
    x
}

fn main() {}
