use kernelsmith::prelude::*;

#[elementwise]
fn u8(x: f32) -> f32 {
    x
}

fn main() {}
