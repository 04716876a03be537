use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: f32) -> f32 {
    let mut y = x;
    let place = &mut y;
    *place = 1.0;
    y
}

fn main() {}
