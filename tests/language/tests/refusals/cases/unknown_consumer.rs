use kernelsmith::prelude::*;

#[elementwise]
fn kernel(n: u32) -> u32 {
    (0..n).map(|i| i % 7).last().unwrap()
}

fn main() {}
