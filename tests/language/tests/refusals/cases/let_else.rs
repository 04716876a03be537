use kernelsmith::prelude::*;

#[elementwise]
fn kernel(n: u32) -> u32 {
    let 1..=9 = n else { return 0 };
    n
}

fn main() {}
