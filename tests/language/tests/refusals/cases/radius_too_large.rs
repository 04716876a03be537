use kernelsmith::prelude::*;

#[stencil(radius = 100_000)]
fn kernel(u: Window<f32, 1>, by: isize) -> f32 {
    u[[by]]
}

fn main() {}
