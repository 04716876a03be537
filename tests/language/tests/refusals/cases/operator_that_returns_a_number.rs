use kernelsmith::prelude::*;

#[derive(Clone, Copy, Element)]
struct Metres(f32);

impl std::ops::Mul<Metres> for f32 {
    type Output = f32;

    fn mul(self, length: Metres) -> f32 {
        self * length.0
    }
}

#[elementwise]
fn f(x: f32, length: Metres) -> f32 {
    x * length
}

fn main() {}
