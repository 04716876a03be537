use kernelsmith::prelude::*;

#[elementwise]
fn kernel(n: u32) -> u32 {
    ((n as u128 * 3) >> 1) as u32
}

fn main() {}
