use kernelsmith::prelude::*;

#[helper]
fn odd(n: u32) -> bool {
    n != 0 && even(n - 1)
}

#[helper]
fn even(n: u32) -> bool {
    n == 0 || odd(n - 1)
}

fn main() {}
