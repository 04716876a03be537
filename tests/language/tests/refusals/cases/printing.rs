use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: f32) -> f32 {
    println!("{x}");
    x
}

fn main() {}
