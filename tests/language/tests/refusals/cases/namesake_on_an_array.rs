use kernelsmith::prelude::*;

trait Mine {
    fn len(&self) -> usize {
        todo!()
    }
}

impl Mine for [f32; 3] {}

#[elementwise]
fn f(x: [f32; 3]) -> usize {
    x.len()
}

fn main() {}
