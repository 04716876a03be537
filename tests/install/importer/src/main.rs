use exporter::{Line, apply, square};
use gpu_kernels::prelude::*;
use kernelsmith_kernels::reduce::{Over, sum};

#[elementwise]
fn squared(x: f32) -> f32 {
    square(x)
}

fn main() -> gpu_kernels::Result<()> {
    let device = Device::auto()?;
    let x = device.array([2], &[1.0, 2.0])?;
    let total = sum(squared::on(apply::on(Line { slope: 2.0, offset: 1.0 }, &x)), Over::All).value()?;
    println!("{total} on {device}");
    Ok(())
}
