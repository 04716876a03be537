use kernelsmith::prelude::*;

trait Mine: Sized {
    fn is_some(self) -> bool {
        false
    }
}

impl Mine for Option<u32> {}

#[elementwise]
fn kernel(n: Option<u32>) -> bool {
    n.is_some()
}

fn main() {}
