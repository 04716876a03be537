use kernelsmith::prelude::*;

trait Mine {
    fn reverse(&self) {}
}

impl Mine for [f32] {}

#[allow(unused_mut)]
#[elementwise]
fn kernel(mut x: [f32; 3]) -> f32 {
    x.reverse();
    x[0]
}

fn main() {}
