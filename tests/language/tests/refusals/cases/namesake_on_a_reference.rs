use kernelsmith::prelude::*;

trait Mine {
    fn max(&self, _: f32) -> f32 {
        unreachable!()
    }
}

impl Mine for f32 {}

#[elementwise]
fn f(x: [f32; 2]) -> f32 {
    x.iter().map(|x| x.max(1.0)).sum()
}

fn main() {}
