use kernelsmith::prelude::*;

#[gather]
fn kernel(_i: usize, x: View<f32, 2>) -> f32 {
    x.iter().sum()
}

fn main() {}
