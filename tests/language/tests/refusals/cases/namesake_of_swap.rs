use kernelsmith::prelude::*;

mod mem {
    pub fn swap(_: &mut f32, _: &mut f32) {}
}

#[elementwise]
fn kernel(mut a: f32, mut b: f32) -> f32 {
    mem::swap(&mut a, &mut b);
    a
}

fn main() {}
