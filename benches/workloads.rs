//! The same work as `peers/cpu.py` does: resident inputs, reused outputs, fresh indices, best of many.

#[path = "shared/benchmarks.rs"]
mod benchmarks;
#[path = "shared/matmul.rs"]
mod matmul;
#[allow(dead_code, reason = "it has a `main` of its own")]
#[path = "../examples/nearest.rs"]
mod nearest;

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use kernelsmith_workloads::options::{Common, Size};
use kernelsmith_workloads::workload::{Measurement, measure, print_device};

/// Times the workloads, and checks their results.
#[derive(Parser)]
struct Options {
    /// All of them if none is named
    benchmarks: Vec<String>,
    /// Print {"benchmark": .., "seconds": ..} for each, and nothing else
    #[arg(long)]
    json: bool,
    /// Make the data this many times the full size
    #[arg(long, conflicts_with = "small")]
    times: Option<std::num::NonZeroUsize>,
    #[command(flatten)]
    common: Common,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let Options { mut benchmarks, json, times, common, .. } = Options::parse();
    let mut known = benchmarks::all();
    known.push(("any_order", |device, size| benchmarks::SquaredError::random(device, size, true)));
    known.push(("nearest", |device, size| Ok(Box::new(nearest::Nearest::random(device, size, 10)?))));
    known.push(("matmul_f32", matmul::Matmul::<f32>::random));
    known.push(("matmul_f64", matmul::Matmul::<f64>::random));
    let names: Vec<_> = known.iter().map(|(name, _)| name.to_string()).collect();
    if benchmarks.is_empty() {
        benchmarks.clone_from(&names);
    }
    let find = |name: &String| {
        known
            .iter()
            .find(|(known, _)| known == name)
            .with_context(|| format!("no benchmark {name:?}; there are: {}", names.join(", ")))
    };
    let (chosen, device) = (benchmarks.iter().map(find).collect::<Result<Vec<_>>>()?, common.device()?);
    if !json {
        print_device(&device);
    }
    for (name, make) in chosen {
        let mut workload = make(&device, times.map_or(common.size(), |times| Size::Full(times.get())))?;
        let Measurement { time, rate } =
            measure(&mut *workload, &device, Duration::from_millis(1500)).context(*name)?;
        if json {
            println!(r#"{{"benchmark": "{name}", "seconds": {}}}"#, time.as_secs_f64());
        } else {
            println!("{name:<14} {:>10.3} ms {rate:>16}", time.as_secs_f64() * 1e3);
        }
    }
    Ok(())
}
