use kernelsmith::prelude::*;

#[stencil]
fn kernel(u: Window<f32, 4>) -> f32 {
    u[[0, 0, 0, 0]]
}

fn main() {}
