use kernelsmith::prelude::*;

#[elementwise]
fn kernel(x: f32) -> u32 {
    x as u32
}

fn main() -> kernelsmith::Result<()> {
    let mut a = Device::cpu().array([1], &[1.0f32])?;
    kernel::update(&mut a)?;
    Ok(())
}
