use kernelsmith::prelude::*;

#[elementwise]
fn kernel(n: u32) -> u32 {
    n.ilog10()
}

fn main() -> kernelsmith::Result<()> {
    let _: u32 = kernel(10);
    kernel::on(1).run()?;
    Ok(())
}
