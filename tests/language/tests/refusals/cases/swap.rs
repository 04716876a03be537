use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: f32) -> f32 {
    let (mut a, mut b) = (x, 1.0);
    std::mem::swap(&mut a, &mut b);
    a - b
}

fn main() {}
