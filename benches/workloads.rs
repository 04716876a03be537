//! The same work as `peers/cpu.py` does: resident inputs, reused outputs, fresh indices, best of many.

#[path = "../examples/shared/workloads.rs"]
mod workloads;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use kernelsmith::prelude::*;
use kernelsmith_workloads::options::{Common, Size};
use kernelsmith_workloads::random;
use kernelsmith_workloads::workload::{Measurement, Workload, measure, print_device};
use workloads::Make;
use workloads::fdtd::{Edges, Fdtd};

#[elementwise]
fn squared_error(a: f32, b: f32) -> f32 {
    (a - b) * (a - b)
}

#[reduction(identity = 0.0)]
fn total(a: f32, b: f32) -> f32 {
    a + b
}

struct SquaredError {
    a: Array<f32>,
    b: Array<f32>,
    loss: f32,
}

impl SquaredError {
    fn loss(&self) -> Expr<'_, f32> {
        total::on(squared_error::on(&self.a, &self.b)).all()
    }
}

impl Workload for SquaredError {
    fn run(&mut self) -> Result<()> {
        self.loss = self.loss().value()?;
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        let expected = self.loss().reference()?.to_vec()?[0];
        ensure!(self.loss == expected, "the sum is {}, and should be {expected}", self.loss);
        Ok(())
    }

    fn work(&self) -> (usize, &'static str) {
        (8 * self.a.len(), "GB")
    }

    fn cuda_source(&self) -> Result<String> {
        Ok(self.loss().cuda_source()?)
    }
}

const OTHERS: [(&str, Make); 2] = [
    ("squared_error", |device, size| {
        let field = |seed| random::uniform(device, &[size.pick(20_000, 10_000_000)], seed);
        Ok(Box::new(SquaredError { a: field(1)?, b: field(2)?, loss: 0.0 }))
    }),
    ("fdtd_large", |device, size| {
        let (shape, steps) =
            if matches!(size, Size::Small) { ([200, 200], 25) } else { ([size.pick(0, 4096), 4096], 100) };
        Ok(Box::new(Fdtd::new(device, shape, steps, Edges::Symmetric)?))
    }),
];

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
    let known: Vec<_> = workloads::ALL.into_iter().chain(OTHERS).collect();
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
