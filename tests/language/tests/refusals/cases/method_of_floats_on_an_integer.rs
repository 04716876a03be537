use kernelsmith::prelude::*;

#[elementwise]
fn f(x: u32) -> u32 {
    x.sqrt()
}

fn main() {}
