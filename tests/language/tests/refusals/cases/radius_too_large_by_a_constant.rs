use kernelsmith::prelude::*;

const FAR: usize = 40_000;

#[stencil(radius = FAR)]
fn f(u: Window<f32, 1>, i: isize) -> f32 {
    u[[i]]
}

fn main() {}
