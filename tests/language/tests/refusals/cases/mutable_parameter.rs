use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: &mut f32) -> f32 {
    *x
}

fn main() {}
