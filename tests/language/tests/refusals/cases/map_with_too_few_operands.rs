use kernelsmith::{map, prelude::*};

fn sum(x: &Array<f32>) -> Expr<'_, f32> {
    map!(x, |x, y| x + y)
}

fn main() {}
