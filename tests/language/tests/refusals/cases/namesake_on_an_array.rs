use kernelsmith::prelude::*;

trait Mine {
    fn len(&self) -> usize {
        unreachable!()
    }
}

impl Mine for [f32; 3] {}

#[elementwise]
fn f(x: [f32; 3]) -> usize {
    x.len()
}

fn main() {}
