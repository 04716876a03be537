use kernelsmith::{map, prelude::*};

fn check(x: &Array<f32>) {
    let _ = map!(x, |x| assert!(x > 0.0));
}

fn main() {}
