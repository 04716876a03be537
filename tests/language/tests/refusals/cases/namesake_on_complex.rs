use kernelsmith_language::num_complex::Complex;
use kernelsmith::prelude::*;

trait Mine: Sized {
    fn conj(self) -> Self {
        unreachable!()
    }
}

impl Mine for Complex<f32> {}

#[elementwise]
fn f(z: Complex<f32>) -> Complex<f32> {
    z.conj()
}

fn main() {}
