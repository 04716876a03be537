use kernelsmith::prelude::*;

#[elementwise]
fn kernel(n: u32) -> u32 {
    let squares = (0..n).map(|i| i * i);
    squares.sum()
}

fn main() {}
