use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: f32) -> [f32; 2] {
    (x, x).into()
}

fn main() {}
