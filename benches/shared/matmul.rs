//! The product of two square matrices.

use anyhow::Result;
use kernelsmith::prelude::*;
use kernelsmith_kernels::linalg::matmul;
use kernelsmith_kernels::random::{Key, uniforms};
use kernelsmith_workloads::options::Size;
use kernelsmith_workloads::workload::{Workload, expect_equal};

pub struct Matmul<T> {
    a: Array<T>,
    b: Array<T>,
    product: Array<T>,
}

impl<T: Float> Matmul<T> {
    pub fn random(device: &Device, size: Size) -> Result<Box<dyn Workload>> {
        let (rows, side) = (size.pick(50, 1000), if let Size::Small = size { 50 } else { 1000 });
        let (a, b) = (
            uniforms::<T>(device, [rows, side], Key::new(1)).run()?,
            uniforms::<T>(device, [side, side], Key::new(2)).run()?,
        );
        Ok(Box::new(Self { a, b, product: device.zeros([rows, side])? }))
    }
}

impl<T: Float> Workload for Matmul<T> {
    fn run(&mut self) -> Result<()> {
        Ok(matmul(&self.a, &self.b).run_into(&mut self.product)?)
    }

    /// Checks the first row and the last.
    fn check(&mut self) -> Result<()> {
        let step = self.a.shape()[0] - 1;
        expect_equal(self.product.step_axis(0, step)?, &matmul(self.a.step_axis(0, step)?, &self.b).reference()?)
    }

    fn work(&self) -> (usize, &'static str) {
        (2 * self.a.shape()[0] * self.b.len(), "Gflop")
    }

    fn cuda_source(&self) -> Result<String> {
        Ok(matmul(&self.a, &self.b).cuda_source()?)
    }
}
