use kernelsmith::prelude::*;

#[elementwise]
fn kernel(n: u32) -> u32 {
    n + "text".len() as u32
}

fn main() {}
