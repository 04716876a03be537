use kernelsmith::prelude::*;

#[elementwise]
fn kernel(n: u32) -> u32 {
    n.checked_ilog10().unwrap_or(0)
}

fn main() {}
