//! Two ranks of one thread each, against one process with two threads. Run it with `scripts/bench --cluster`.
//!
//! It starts itself again for each side of the comparison, so that each has its own threads and its own peak of memory.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use kernelsmith::prelude::*;
use kernelsmith::{Cluster, Statistics};
use kernelsmith_workloads::fdtd::{Edges, simulate};
use kernelsmith_workloads::random;
use serde::{Deserialize, Serialize};

#[derive(Parser)]
struct Options {
    /// How many times the two sides take turns
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    #[arg(long, default_value_t = 2)]
    ranks: usize,
    /// The steps between two exchanges, in place of the default
    #[arg(long)]
    halo_steps: Option<usize>,
    #[arg(long, hide = true)]
    job: Option<Job>,
    #[arg(long, hide = true)]
    is_rank: bool,
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Job {
    FdtdLarge,
    Wave3d,
}

#[derive(Serialize, Deserialize)]
struct Figures {
    seconds: f64,
    peak_bytes: u64,
    /// The bytes of the four arrays that the caller holds, on this rank.
    share_bytes: usize,
    messages: u64,
    message_bytes: u64,
    checksum: u32,
}

const STEPS: usize = 100;

#[stencil]
fn wave_3d(u: Window<f32, 3>, previous: f32) -> f32 {
    (u[[1, 0, 0]] + u[[-1, 0, 0]] + u[[0, 1, 0]] + u[[0, -1, 0]] + u[[0, 0, 1]] + u[[0, 0, -1]]) / 3.0 - previous
}

#[reduction(identity = 0.0)]
fn total(a: f32, b: f32) -> f32 {
    a + b
}

fn run(job: Job, device: &Device) -> Result<Figures> {
    let shape: &[usize] = match job {
        Job::FdtdLarge => &[4096, 4096],
        Job::Wave3d => &[384, 384, 384],
    };
    let (u, previous) = (random::uniform(device, shape, 1)?, random::uniform(device, shape, 2)?);
    let mut end = (device.zeros(shape)?, device.zeros(shape)?);
    let work = match job {
        Job::FdtdLarge => simulate(&u, &previous, STEPS, Edges::Symmetric),
        Job::Wave3d => iterate(STEPS, (&u, &previous), |(u, previous), _| {
            (wave_3d::on(u.window(Boundary::Constant(0.0)), previous), u)
        }),
    };
    let Statistics { messages, message_bytes, .. } = device.statistics();
    work.clone().run_into(&mut end)?;
    let (after, mut best) = (device.statistics(), Duration::MAX);
    for _ in 0..3 {
        best = best.min(device.time(|| work.clone().run_into(&mut end))?.1);
    }
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).context("no peak")?;
    Ok(Figures {
        seconds: best.as_secs_f64(),
        peak_bytes: 1024 * peak.trim().parse::<u64>()?,
        share_bytes: 4 * size_of::<f32>() * u.part().1.len(),
        messages: after.messages - messages,
        message_bytes: after.message_bytes - message_bytes,
        checksum: total::on(&end.0).value()?.to_bits(),
    })
}

fn start(job: Job, ranks: Option<usize>, options: &Options) -> Result<Figures> {
    let mut command = Command::new(if ranks.is_some() { "mpiexec".into() } else { std::env::current_exe()? });
    if let Some(ranks) = ranks {
        command.args(["-n", &ranks.to_string()]).arg(std::env::current_exe()?).arg("--is-rank");
    }
    command.args(["--job", job.to_possible_value().context("it has a name")?.get_name()]);
    command.args(options.halo_steps.map(|steps| format!("--halo-steps={steps}")));
    let output = command.env("RAYON_NUM_THREADS", (options.ranks / ranks.unwrap_or(1)).to_string()).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn compare(job: Job, options: &Options) -> Result<()> {
    let turn = |_| Ok((start(job, None, options)?, start(job, Some(options.ranks), options)?));
    let (alone, ranked): (Vec<_>, Vec<_>) = (0..options.rounds).map(turn).collect::<Result<_>>()?;
    let best = |all: Vec<Figures>| all.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).context("no rounds");
    let (alone, ranked) = (best(alone)?, best(ranked)?);
    ensure!(alone.checksum == ranked.checksum, "the ranks give other bits than one process");
    let memory = |figures: &Figures| figures.peak_bytes as f64 / figures.share_bytes as f64;
    println!("{job:?}, {STEPS} steps");
    println!("  one process: {:.3} s, and a peak of {:.2} times its arrays", alone.seconds, memory(&alone));
    println!("  the ranks:   {:.3} s, and a peak of {:.2} times a rank's share", ranked.seconds, memory(&ranked));
    println!("  the ranks have {:.0}% of its speed", 100.0 * alone.seconds / ranked.seconds);
    println!("  rank 0 sends {} messages of {} bytes in all", ranked.messages, ranked.message_bytes);
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::parse();
    let Some(job) = options.job else {
        return Job::value_variants().iter().try_for_each(|job| compare(*job, &options));
    };
    let cluster = options.halo_steps.into_iter().fold(Cluster::new().cpu(), Cluster::halo_steps);
    let device = if options.is_rank { cluster.open()? } else { Device::cpu() };
    let figures = run(job, &device)?;
    if device.rank() == 0 {
        println!("{}", serde_json::to_string(&figures)?);
    }
    Ok(())
}
