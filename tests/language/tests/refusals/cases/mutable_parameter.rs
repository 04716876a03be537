use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: &mut f32) {
    *x += 1.0;
}

fn main() {}
