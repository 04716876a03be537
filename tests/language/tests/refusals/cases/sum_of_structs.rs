use kernelsmith::prelude::*;

#[derive(Clone, Copy, Element)]
struct Metres(f32);

impl std::iter::Sum<Metres> for f32 {
    fn sum<I>(_: I) -> f32 {
        0.0
    }
}

#[elementwise]
fn f(lengths: [Metres; 2]) -> f32 {
    lengths.into_iter().sum()
}

fn main() {}
