use kernelsmith::prelude::*;

trait Mine: Sized {
    fn is_power_of_two(self) -> bool {
        unreachable!()
    }
}

impl Mine for i32 {}

#[elementwise]
fn f(x: i32) -> bool {
    x.is_power_of_two()
}

fn main() {}
