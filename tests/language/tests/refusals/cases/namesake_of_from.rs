use kernelsmith::prelude::*;

trait Mine: Sized {
    fn from(_: Self) -> Self {
        unreachable!()
    }
}

#[elementwise]
fn f<T: Scalar + Mine>(x: T) -> T {
    T::from(x)
}

fn main() {}
