use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: f32) -> f32 {
    std::convert::identity(x)
}

fn main() {}
