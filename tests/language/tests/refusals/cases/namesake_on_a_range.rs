use kernelsmith::prelude::*;

trait Mine: Sized {
    fn step_by(self, _: usize) -> [f32; 2] {
        unreachable!()
    }
}

impl Mine for std::ops::Range<f32> {}

#[elementwise]
fn f(mut x: f32) -> f32 {
    for y in (0.0..x).step_by(2) {
        x += y;
    }
    x
}

fn main() {}
