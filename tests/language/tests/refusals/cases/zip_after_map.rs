use kernelsmith::prelude::*;

#[elementwise]
fn kernel(a: [f32; 3]) -> usize {
    a.iter().map(|x| x * 2.0).zip(0..2).count()
}

fn main() {}
