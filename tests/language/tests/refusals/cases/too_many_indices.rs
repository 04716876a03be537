use kernelsmith::prelude::*;

#[gather]
fn kernel(i: usize, all: View<f32, 1>) -> f32 {
    all.at([i, i])[[]]
}

fn main() {}
