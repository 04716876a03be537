//! Adds one to every element of an f64 array.

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use kernelsmith::NpyReader;
use kernelsmith::prelude::*;
use kernelsmith_workloads::options::{Common, Size};
use kernelsmith_workloads::workload::{Workload, demonstrate, expect_equal};
use kernelsmith_workloads::{npy, random};
use ndarray_npy::WriteNpyExt;

#[elementwise]
fn add_one(x: f64) -> f64 {
    x + 1.0
}

/// Adds one to every element. With no files, times that on random data.
#[derive(Parser)]
struct Options {
    /// An f64 array of any shape
    #[arg(long, requires = "output")]
    input: Option<PathBuf>,
    #[arg(long, requires = "input")]
    output: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let device = options.common.device()?;
    let (Some(input), Some(output)) = (options.input, options.output) else {
        return demonstrate(AddOne::random(&device, options.common.size())?, &device);
    };
    // The values are flattened, because NumPy allows more axes than a device array has.
    let values = NpyReader::open(input)?.read::<f64>()?;
    let shape = values.raw_dim();
    let mut values = device.array_from_vec([values.len()], npy::into_row_major(values)?)?;
    add_one::update(&mut values)?;
    let values = values.into_ndarray()?.into_shape_with_order(shape)?;
    npy::write_with(&output, |file| Ok(values.write_npy(file)?))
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
