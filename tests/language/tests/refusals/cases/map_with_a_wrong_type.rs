use kernelsmith::{map, prelude::*};

fn twice(x: &Array<f32>) -> Expr<'_, f32> {
    map!(x, |x| x * 2)
}

fn main() {}
