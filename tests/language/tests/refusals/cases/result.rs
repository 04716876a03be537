use kernelsmith::prelude::*;

#[helper]
fn kernel(n: u32) -> Result<u32, u8> {
    Ok(n)
}

fn main() {}
