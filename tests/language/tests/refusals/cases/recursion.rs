use kernelsmith::prelude::*;

#[elementwise]
fn kernel(n: u32) -> u32 {
    if n == 0 { 1 } else { n * kernel(n - 1) }
}

fn main() {}
