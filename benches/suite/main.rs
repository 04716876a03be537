//! Times sixteen jobs that nobody tuned for Kernelsmith, each beside the fastest of Numba, JAX and NumPy with BLAS.
//! Run it with `scripts/bench --suite`. `scripts/bench --algorithms` times the library's algorithms in the same way.
//!
//! Most jobs take their definitions and sizes from two public suites, and each job's file says which. NPBench is by
//! Ziogas, Ben-Nun, Schneider and Hoefler at ETH Zurich, and PolyBench is by Pouchet and Yuki. The code is our own.

mod algorithms;
mod harness;
mod jobs;
mod peer;

use std::num::NonZero;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use harness::{Bench, Report, Timing};
use jobs::{JOBS, Job};
use kernelsmith_workloads::options::{Common, Size};
use kernelsmith_workloads::workload::print_device;
use peer::Peer;
use serde::Serialize;

/// Times each job and then its peers, and compares their checksums. A ratio is the peer's time over ours.
#[derive(Parser)]
struct Options {
    /// The jobs to run, which are all of them if none is named
    #[arg(value_name = "NAME[:VARIANT]")]
    names: Vec<String>,
    /// Time the library's algorithms, in place of the sixteen jobs
    #[arg(long)]
    algorithms: bool,
    /// Time Kernelsmith alone, which needs no Python and checks no result
    #[arg(long)]
    no_peers: bool,
    /// Time each job and its peers in turn this many times, and keep the best of each
    #[arg(long, default_value_t = NonZero::<usize>::MIN)]
    rounds: NonZero<usize>,
    /// Make the algorithms' data this many times as large, to see how their time and memory grow
    #[arg(long, default_value_t = NonZero::<usize>::MIN, requires_all = ["algorithms", "no_peers"])]
    times: NonZero<usize>,
    /// Time one run of each job, as suits the simulator
    #[arg(long)]
    once: bool,
    /// Print each job's passes over memory
    #[arg(long)]
    explain: bool,
    /// Print one line of JSON for each job, and nothing else
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    common: Common,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Serialize)]
struct Row {
    benchmark: String,
    #[serde(flatten)]
    ours: Report,
    peer: Option<Peer>,
}

impl Row {
    fn measure(name: &str, job: &Job, bench: &Bench, with_peers: bool) -> Result<Self> {
        let ours = (job.run)(bench).context(job.name)?;
        // The peers run straight after their job, because a shared machine's speed drifts.
        let peer = with_peers.then(|| Peer::measure(job.name, bench)).transpose()?;
        if let Some(peer) = &peer {
            let (found, expected) = (ours.checksum, peer.checksum);
            ensure!(peer.agrees_with(found), "{name} has the checksum {found:e}, but its peers have {expected:e}");
        }
        Ok(Self { benchmark: name.to_owned(), ours, peer })
    }

    fn keep_best(&mut self, other: Self) {
        self.ours.timing = self.ours.timing.best(other.ours.timing);
        self.peer = self.peer.take().zip(other.peer).map(|(old, new)| {
            let timing = old.timing.best(new.timing);
            let mut faster = if old.timing.seconds <= new.timing.seconds { old } else { new };
            faster.timing = timing;
            faster
        });
    }

    fn ratio(&self, time: fn(Timing) -> f64) -> Option<f64> {
        self.peer.as_ref().map(|peer| time(peer.timing) / time(self.ours.timing))
    }

    fn print(&self) {
        let Timing { seconds, cpu_seconds } = self.ours.timing;
        print!(
            "{:<20}{:>10.2}{:>10.2}{:>20.10e}",
            self.benchmark,
            seconds * 1e3,
            cpu_seconds * 1e3,
            self.ours.checksum
        );
        if let Some(Peer { peer, timing, .. }) = &self.peer {
            let (ratio, cpu_ratio) = (timing.seconds / seconds, timing.cpu_seconds / cpu_seconds);
            print!("{peer:>14}{:>10.2}{ratio:>8.2}{cpu_ratio:>11.2}", timing.seconds * 1e3);
        }
        println!();
    }
}

fn print_heading(with_peers: bool) {
    print!("{:<20}{:>10}{:>10}{:>20}", "job", "ms", "CPU ms", "checksum");
    if with_peers {
        print!("{:>14}{:>10}{:>8}{:>11}", "peer", "peer's ms", "ratio", "CPU ratio");
    }
    println!();
}

fn print_summary(rows: &[Row], clock: &str, time: fn(Timing) -> f64) {
    let ratios: Vec<_> = rows.iter().filter_map(|row| Some((row.ratio(time)?, &row.benchmark))).collect();
    if let Some((least, worst)) = ratios.iter().min_by(|a, b| a.0.total_cmp(&b.0)) {
        let mean = (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        println!("By {clock}, the geometric mean is {mean:.2}, and the worst job is {worst} at {least:.2}.");
    }
}

fn find<'a>(jobs: &[&'static Job], name: &'a str) -> Result<(&'static Job, &'a str)> {
    let (base, variant) = name.split_once(':').unwrap_or((name, ""));
    let job = jobs.iter().find(|job| job.name == base && (variant.is_empty() || job.variants.contains(&variant)));
    job.map(|job| (*job, variant)).with_context(|| {
        let variants = jobs.iter().flat_map(|job| job.variants.iter().map(|variant| format!("{}:{variant}", job.name)));
        let known: Vec<_> = jobs.iter().map(|job| job.name.to_owned()).chain(variants).collect();
        format!("no job {name:?}; there are: {}", known.join(", "))
    })
}

fn main() -> Result<()> {
    let Options { mut names, algorithms, no_peers, rounds, times, once, explain, json, common, .. } = Options::parse();
    let jobs = if algorithms { algorithms::all() } else { JOBS.iter().collect() };
    if names.is_empty() {
        names = jobs.iter().map(|job| job.name.to_owned()).collect();
    }
    let chosen = names.iter().map(|name| find(&jobs, name)).collect::<Result<Vec<_>>>()?;
    let (device, small) = (common.device()?, matches!(common.size(), Size::Small));
    if !json {
        print_device(&device);
        print_heading(!no_peers);
    }
    let mut rows = Vec::new();
    for (name, (job, variant)) in names.iter().zip(chosen) {
        let bench =
            Bench { device: device.clone(), variant: variant.to_owned(), small, once, explain, times: times.get() };
        let mut row = Row::measure(name, job, &bench, !no_peers)?;
        for _ in 1..rounds.get() {
            row.keep_best(Row::measure(name, job, &bench, !no_peers)?);
        }
        if json {
            println!("{}", serde_json::to_string(&row)?);
        } else {
            row.print();
        }
        rows.push(row);
    }
    if !json && !algorithms {
        print_summary(&rows, "wall time", |timing| timing.seconds);
        print_summary(&rows, "CPU time", |timing| timing.cpu_seconds);
    }
    Ok(())
}
