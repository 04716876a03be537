use kernelsmith::prelude::*;

#[stencil]
fn kernel(u: Window<f32, 1>, by: isize) -> f32 {
    u[[by]]
}

fn main() {}
