use kernelsmith::prelude::*;

trait Mine: Sized {
    fn any(self, _: impl Fn(u32) -> bool) -> bool {
        false
    }
}

impl Mine for std::ops::Range<u32> {}

#[elementwise]
fn kernel(n: u32) -> bool {
    (0..n).any(|i| i > 3)
}

fn main() {}
