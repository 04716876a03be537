use kernelsmith::{map, prelude::*};

fn twice(x: Array<f32>) {
    let _ = map!(x, |x| x.abs() * 2.0);
}

fn main() {}
