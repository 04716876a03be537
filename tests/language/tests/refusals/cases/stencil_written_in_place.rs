use kernelsmith::prelude::*;

#[stencil]
fn kernel(u: Window<f32, 1>) -> f32 {
    u[[1]]
}

fn main() -> kernelsmith::Result<()> {
    let mut a = Device::cpu().array([1], &[1.0f32])?;
    kernel::on(a.window(Boundary::Clamp)).run_into(&mut a)?;
    Ok(())
}
