use kernelsmith::prelude::*;

#[stencil]
fn kernel(u: Window<f32, 2>) -> f32 {
    u[[1]]
}

fn main() {}
