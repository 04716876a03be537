use kernelsmith::prelude::*;

#[elementwise]
fn kernel(a: [f32; 3]) -> f32 {
    a.iter().map(|x| x * 2.0).skip(1).sum()
}

fn main() {}
