use kernelsmith::{map, prelude::*};

fn twice(x: &Array<f32>) {
    let _ = map!(x, |x: f64| x * 2.0);
}

fn main() {}
