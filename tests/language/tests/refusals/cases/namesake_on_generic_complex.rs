use kernelsmith_language::num_complex::Complex;
use kernelsmith::prelude::*;

trait Mine: Sized {
    fn exp(self) -> Self {
        unreachable!()
    }
}

impl<T> Mine for Complex<T> {}

#[elementwise]
fn f<T: Float>(z: Complex<T>) -> Complex<T> {
    z.exp()
}

fn main() {}
