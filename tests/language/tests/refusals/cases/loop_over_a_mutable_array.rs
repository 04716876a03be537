use kernelsmith::prelude::*;

#[elementwise]
fn kernel(mut a: [f32; 3]) -> [f32; 3] {
    for item in a.iter_mut() {
        *item += 1.0;
    }
    a
}

fn main() {}
