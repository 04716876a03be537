//! Runs the five workloads on the best device there is, checks them, and saves their CUDA.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use kernelsmith_workloads::options::Common;
use kernelsmith_workloads::workload::{Measurement, measure, print_device};

/// Times and checks the five workloads on random data.
#[derive(Parser)]
struct Options {
    /// Where to save the generated CUDA
    #[arg(long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/tour"))]
    cuda_dir: PathBuf,
    #[command(flatten)]
    common: Common,
}

fn main() -> Result<()> {
    let Options { cuda_dir, common } = Options::parse();
    let device = common.device()?;
    fs::create_dir_all(&cuda_dir).with_context(|| format!("cannot make {}", cuda_dir.display()))?;
    print_device(&device);
    println!("\n{:<12} {:>13} {:>16}  check", "workload", "time", "rate");
    for (name, make) in kernelsmith_workloads::ALL {
        let mut workload = make(&device, common.size()).context(name)?;
        let Measurement { time, rate } = measure(&mut *workload, &device, Duration::from_millis(500)).context(name)?;
        println!("{name:<12} {:>10.3} ms {rate:>16}  equal to the host reference", time.as_secs_f64() * 1e3);
        fs::write(cuda_dir.join(format!("{name}.cu")), workload.cuda_source()?)?;
    }
    println!("\nTheir generated CUDA is in {}", cuda_dir.display());
    Ok(())
}
