use kernelsmith::prelude::*;

use num_complex::Complex;

#[elementwise]
fn kernel(z: Complex<f32>) -> Complex<f32> {
    z.sqrt()
}

fn main() {}
