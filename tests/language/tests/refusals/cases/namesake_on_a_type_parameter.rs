use kernelsmith::prelude::*;

trait Mine: Sized {
    fn abs(self) -> Self {
        unreachable!()
    }
}

#[elementwise]
fn f<T: Scalar + Mine>(x: T) -> T {
    x.abs()
}

fn main() {}
