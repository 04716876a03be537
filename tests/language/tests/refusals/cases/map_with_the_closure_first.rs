use kernelsmith::{map, prelude::*};

fn twice(x: &Array<f32>) -> Expr<'_, f32> {
    map!(|x| 2.0 * x, x)
}

fn main() {}
