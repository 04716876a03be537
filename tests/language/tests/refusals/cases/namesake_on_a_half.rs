use kernelsmith_language::half::f16;
use kernelsmith::prelude::*;

trait Mine: Sized {
    fn sqrt(self) -> Self {
        unreachable!()
    }
}

impl Mine for f16 {}

#[elementwise]
fn f(x: f16) -> f16 {
    x.sqrt()
}

fn main() {}
