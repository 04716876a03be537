use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: impl Float) -> f64 {
    x.to_f64()
}

fn main() {}
