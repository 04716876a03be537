use kernelsmith::prelude::*;

trait Mine: Sized {
    fn pow(self, _: u32) -> Self {
        unreachable!()
    }
}

impl<T: Float> Mine for T {}

#[elementwise]
fn f<T: Float>(x: T) -> T {
    x.pow(2)
}

fn main() {}
