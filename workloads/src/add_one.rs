//! Adds one to every element of an f64 array.

use anyhow::Result;
use kernelsmith::prelude::*;

use crate::options::Size;
use crate::random;
use crate::workload::{Workload, expect_equal};

#[elementwise]
pub fn add_one(x: f64) -> f64 {
    x + 1.0
}

pub struct AddOne {
    values: Array<f64>,
}

impl AddOne {
    pub fn random(device: &Device, size: Size) -> Result<Self> {
        Ok(Self { values: random::uniform(device, &[size.pick(10_000, 10_000_000)], 1)? })
    }
}

impl Workload for AddOne {
    fn run(&mut self) -> Result<()> {
        Ok(add_one::update(&mut self.values)?)
    }

    /// A run overwrites its input, so this makes one more run and checks that. If the array is larger than the full
    /// size, it checks evenly spaced values.
    fn check(&mut self) -> Result<()> {
        let step = (self.values.len() / 10_000_000) | 1;
        let sample =
            if step > 1 { Expr::from(self.values.step_axis(0, step)?.to_array()?) } else { Expr::new(&self.values) };
        let expected = add_one::on(sample).reference()?;
        self.run()?;
        expect_equal(self.values.step_axis(0, step)?, &expected)
    }

    fn work(&self) -> (usize, &'static str) {
        (16 * self.values.len(), "GB")
    }

    fn cuda_source(&self) -> Result<String> {
        Ok(add_one::on(&self.values).cuda_source()?)
    }
}
