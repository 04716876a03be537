use kernelsmith::prelude::*;

#[elementwise]
fn kernel(a: f32, b: f32) -> i8 {
    a.total_cmp(&b) as i8
}

fn main() {}
