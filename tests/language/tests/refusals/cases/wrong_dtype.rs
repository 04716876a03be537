use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: f32) -> f32 {
    x + 1.0
}

fn main() -> kernelsmith::Result<()> {
    let a = Device::cpu().array([1], &[1.0f64])?;
    kernel::on(&a).run()?;
    Ok(())
}
