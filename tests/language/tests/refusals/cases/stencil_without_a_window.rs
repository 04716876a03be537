use kernelsmith::prelude::*;

#[stencil]
fn kernel(x: f32) -> f32 {
    x
}

fn main() {}
