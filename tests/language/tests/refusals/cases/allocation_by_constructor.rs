use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: f32) -> f32 {
    let mut all = Vec::new();
    all.push(x);
    all[0]
}

fn main() {}
