use kernelsmith::prelude::*;

trait Mine: Sized {
    fn into(self) -> Self {
        unreachable!()
    }
}

#[elementwise]
fn f<T: Scalar + Mine>(x: T) -> T {
    x.into()
}

fn main() {}
