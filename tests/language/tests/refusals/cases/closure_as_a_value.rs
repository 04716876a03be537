use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: f32) -> f32 {
    let square = |v: f32| v * v;
    let pair = (square, x);
    pair.1
}

fn main() {}
