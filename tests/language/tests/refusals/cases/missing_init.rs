use kernelsmith::prelude::*;

#[pairwise]
fn dot(acc: f32, x: f32, y: f32) -> f32 {
    acc + x * y
}

fn main() {}
