use kernelsmith::prelude::*;

#[elementwise]
fn kernel(mut a: f32, mut b: f32) -> f32 {
    let pair = (&mut a, b);
    *pair.0 = 1.0;
    b += a;
    b
}

fn main() {}
