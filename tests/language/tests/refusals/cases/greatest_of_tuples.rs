use kernelsmith::prelude::*;

#[elementwise]
fn kernel(a: u8, b: u8) -> bool {
    [(a, b), (b, a)].into_iter().max().is_some()
}

fn main() {}
