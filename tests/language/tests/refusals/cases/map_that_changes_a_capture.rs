use kernelsmith::{map, prelude::*};

fn count(x: &Array<f32>) -> Expr<'_, f32> {
    let total = 0.0;
    map!(x, |x| {
        total += x;
        total
    })
}

fn main() {}
