use kernelsmith::prelude::*;

#[elementwise]
fn kernel(n: u32) -> u32 {
    (0..n).skip_while(|i| *i < 2).sum()
}

fn main() {}
