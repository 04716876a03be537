use kernelsmith::prelude::*;

trait Mine {
    fn len(&self) -> usize {
        7
    }
}

impl Mine for &mut [f32; 3] {}

#[helper]
fn kernel(x: &mut [f32; 3]) -> usize {
    x.len()
}

fn main() {}
