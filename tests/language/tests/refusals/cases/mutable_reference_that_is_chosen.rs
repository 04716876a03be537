use kernelsmith::prelude::*;

#[helper]
#[allow(unused)]
fn kernel(a: &mut f32, mut b: f32) {
    let mut chosen = a;
    *chosen += 1.0;
    b += *chosen;
    (chosen, _) = (todo!(), b);
}

fn main() {}
