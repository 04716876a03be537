use kernelsmith::prelude::*;

#[elementwise]
fn kernel(n: u32) -> u32 {
    let all: Vec<u32> = (0..n).collect();
    all[0]
}

fn main() {}
