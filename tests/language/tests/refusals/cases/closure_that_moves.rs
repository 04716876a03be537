use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: f32) -> f32 {
    let scaled = move |v: f32| v * x;
    scaled(2.0)
}

fn main() {}
