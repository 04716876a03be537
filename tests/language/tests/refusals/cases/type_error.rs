use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: f32) -> f32 {
    let half: f64 = 0.5;
    x * f32::from_bits(1) + x.max(half)
}

fn main() {}
