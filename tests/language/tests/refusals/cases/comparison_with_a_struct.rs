use kernelsmith::prelude::*;

#[derive(Clone, Copy, Element)]
struct Metres(f32);

impl PartialEq<Metres> for (f32,) {
    fn eq(&self, _: &Metres) -> bool {
        true
    }
}

#[elementwise]
fn f(x: f32, length: Metres) -> bool {
    (x,) == length
}

fn main() {}
