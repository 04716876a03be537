use kernelsmith::prelude::*;

#[reduction(identity = 0.0)]
fn total(a: f64, b: f32) -> f64 {
    a + b as f64
}

fn main() {}
