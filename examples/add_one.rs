//! Runs the `add_one` workload on files, or times it on random data.
//!
//! Its kernels are in `workloads/src/add_one.rs`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use kernelsmith::NpyReader;
use kernelsmith_examples::npy;
use kernelsmith_workloads::add_one::{AddOne, add_one};
use kernelsmith_workloads::options::Common;
use kernelsmith_workloads::workload::demonstrate;
use ndarray_npy::WriteNpyExt;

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
