use kernelsmith::{map, prelude::*};

fn shifted(x: &Array<f32>) -> Expr<'_, f32> {
    map!(x.window(Boundary::Clamp), |u: Window<f32, 1>| u[[1]])
}

fn main() {}
