use kernelsmith::prelude::*;

#[elementwise]
fn kernel(u: Window<f32, 1>) -> f32 {
    u[[0]]
}

fn main() {}
