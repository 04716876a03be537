use kernelsmith::prelude::*;

#[elementwise]
fn f(x: f32) -> f64 {
    x.abs()
}

fn main() {}
