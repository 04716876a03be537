use kernelsmith::State;
use kernelsmith::prelude::*;

#[derive(Clone, Copy, Element)]
struct Own(f32);

impl<'a> State<'a> for Own {
    type Value = Own;
    type Placeholders = ();

    fn placeholders(_: Expr<'a, Own>) {}
}

fn main() {}
