use kernelsmith::prelude::*;

#[elementwise]
fn kernel(n: u32) -> u32 {
    unsafe { n.unchecked_add(1) }
}

fn main() {}
