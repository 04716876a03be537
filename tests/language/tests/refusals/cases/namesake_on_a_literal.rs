use kernelsmith::elementwise;

trait Mine: Sized {
    fn sqrt(self) -> f32 {
        unreachable!()
    }
}

impl Mine for f32 {}

#[elementwise]
fn f(x: f32) -> f32 {
    x + 2.0.sqrt()
}

fn main() {}
