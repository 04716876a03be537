use kernelsmith::prelude::*;

#[derive(Clone, Copy, Element)]
struct Metres(f32);

impl std::ops::Deref for Metres {
    type Target = f32;

    fn deref(&self) -> &f32 {
        &1.0
    }
}

#[elementwise]
fn f(length: Metres) -> f32 {
    *length
}

fn main() {}
