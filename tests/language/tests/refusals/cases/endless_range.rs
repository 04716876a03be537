use kernelsmith::prelude::*;

#[elementwise]
fn kernel(n: u32) -> u32 {
    for i in 0.. {
        if i > n {
            return i;
        }
    }
    0
}

fn main() {}
