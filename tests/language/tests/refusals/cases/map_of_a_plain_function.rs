use kernelsmith::{map, prelude::*};

fn double(x: f32) -> f32 {
    2.0 * x
}

fn twice(x: &Array<f32>) -> Expr<'_, f32> {
    map!(x, |x| double(x))
}

fn main() {}
