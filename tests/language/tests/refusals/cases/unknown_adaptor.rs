use kernelsmith::prelude::*;

#[elementwise]
fn kernel(n: u32) -> u32 {
    (0..n).skip(1).sum()
}

fn main() {}
