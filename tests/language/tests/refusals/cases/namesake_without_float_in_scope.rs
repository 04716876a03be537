use kernelsmith::elementwise;

trait Mine {
    fn to_f64(&self) -> f64 {
        unreachable!()
    }
}

impl Mine for f32 {}

#[elementwise]
fn f(x: f32) -> f64 {
    x.to_f64()
}

fn main() {}
