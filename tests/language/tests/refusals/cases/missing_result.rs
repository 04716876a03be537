use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: f32) {
    let _ = x;
}

fn main() {}
