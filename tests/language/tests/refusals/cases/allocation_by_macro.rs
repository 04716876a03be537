use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: f32) -> f32 {
    let all = vec![x, x];
    all[0]
}

fn main() {}
