use kernelsmith::prelude::*;

#[derive(Clone, Copy, Element)]
struct Metres(f32);

impl std::ops::Index<usize> for Metres {
    type Output = f32;

    fn index(&self, _: usize) -> &f32 {
        &self.0
    }
}

#[elementwise]
fn f(length: Metres) -> f32 {
    length[0]
}

fn main() {}
