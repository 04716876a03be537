use kernelsmith::prelude::*;

#[gather]
fn kernel(i: usize, all: &[f32]) -> f32 {
    all[i]
}

fn main() {}
