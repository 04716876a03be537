use kernelsmith::{map, prelude::*};

fn scaled<'a>(x: &'a Array<f32>, factor: &f32) -> Expr<'a, f32> {
    map!(x, |x| x * factor)
}

fn main() {}
