use kernelsmith::prelude::*;

trait Mine: Sized {
    fn of(_: f64) -> Self {
        unreachable!()
    }
}

#[elementwise]
fn f<T: Scalar + Mine>(x: f64) -> T {
    T::of(x)
}

fn main() {}
