use kernelsmith::prelude::*;

#[reduction(identity = 0)]
fn total(a: f32, b: f32) -> f32 {
    a + b
}

fn main() {}
