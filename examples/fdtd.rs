//! Runs the `fdtd` workload on files, or times it on random data.
//!
//! Its kernels are in `workloads/src/fdtd.rs`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Parser;
use kernelsmith::prelude::*;
use kernelsmith::{NpyElement, NpyReader};
use kernelsmith_examples::npy;
use kernelsmith_workloads::fdtd::{Edges, Fdtd, simulate};
use kernelsmith_workloads::options::Common;
use kernelsmith_workloads::workload::demonstrate;

/// Steps the wave equation from a grid, with zeros as the step before. With no files, times that on random data.
#[derive(Parser)]
struct Options {
    /// An f32 or f64 array with two axes
    #[arg(long, requires = "output")]
    input: Option<PathBuf>,
    #[arg(long, requires = "input")]
    output: Option<PathBuf>,
    #[arg(long, default_value_t = 20)]
    steps: usize,
    #[arg(long, value_enum, default_value = "symmetric")]
    edges: Edges,
    #[command(flatten)]
    common: Common,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let device = options.common.cluster()?;
    let (Some(input), Some(output)) = (&options.input, &options.output) else {
        let shape = Fdtd::shape(options.common.size());
        return demonstrate(Fdtd::new(&device, shape, options.steps, options.edges)?, &device);
    };
    match NpyReader::open(input)?.dtype() {
        "<f4" | ">f4" => convert::<f32>(&device, input, output, &options),
        "<f8" | ">f8" => convert::<f64>(&device, input, output, &options),
        dtype => bail!("the dtype of {} is '{dtype}', and must be f32 or f64", input.display()),
    }
}

fn convert<T: Float + NpyElement>(device: &Device, input: &Path, output: &Path, options: &Options) -> Result<()> {
    let u = npy::load::<T>(device, input, &["x", "y"])?;
    let (u, _) = simulate(&u, &device.zeros(u.shape())?, options.steps, options.edges).run()?;
    Ok(u.save_npy(output)?)
}
