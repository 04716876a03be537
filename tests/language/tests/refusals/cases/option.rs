use kernelsmith::prelude::*;

#[elementwise]
fn kernel(n: u32) -> u32 {
    let found = Some(n);
    found.unwrap_or(0)
}

fn main() {}
