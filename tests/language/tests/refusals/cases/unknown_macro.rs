use kernelsmith::prelude::*;

macro_rules! twice {
    ($x:expr) => {
        $x + $x
    };
}

#[elementwise]
fn kernel(x: f32) -> f32 {
    twice!(x)
}

fn main() {}
