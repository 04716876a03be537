use kernelsmith::prelude::*;

#[elementwise]
fn kernel(a: u8, b: u8) -> u8 {
    let mut pairs = [(a, b), (b, a)];
    pairs.sort();
    pairs[0].0
}

fn main() {}
