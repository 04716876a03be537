use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: f32) -> f32 {
    #[cfg(unix)]
    let x = x + 1.0;
    x
}

fn main() {}
