//! Two ranks of one thread each, against one process with two threads. Run it with `scripts/bench --cluster`.
//!
//! It starts itself again for each side of the comparison, so that each has its own threads and its own peak of memory.

mod jobs;
mod timer;

use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use jobs::Job;
use kernelsmith::{Cluster, Device};
use timer::Figures;

#[derive(Parser)]
struct Options {
    /// The jobs to time, in place of all
    jobs: Vec<Job>,
    /// How many times the two sides take turns
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    #[arg(long, default_value_t = 2)]
    ranks: usize,
    /// The steps between two exchanges, in place of the default
    #[arg(long)]
    halo_steps: Option<usize>,
    #[arg(long, hide = true)]
    side: Option<Side>,
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Side {
    Alone,
    Rank,
}

fn name(value: impl ValueEnum) -> String {
    value.to_possible_value().expect("none is hidden").get_name().into()
}

fn start(job: Job, side: Side, options: &Options) -> Result<Figures> {
    let mut command = Command::new(if side == Side::Rank { "mpiexec".into() } else { std::env::current_exe()? });
    if side == Side::Rank {
        command.args(["-n", &options.ranks.to_string()]).arg(std::env::current_exe()?);
    }
    command.args([name(job), "--side".into(), name(side)]);
    command.args(options.halo_steps.map(|steps| format!("--halo-steps={steps}")));
    let threads = if side == Side::Rank { 1 } else { options.ranks };
    let output = command.env("RAYON_NUM_THREADS", threads.to_string()).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn compare(job: Job, options: &Options) -> Result<()> {
    let turn = |_| Ok((start(job, Side::Alone, options)?, start(job, Side::Rank, options)?));
    let (alone, ranked): (Vec<_>, Vec<_>) = (0..options.rounds).map(turn).collect::<Result<_>>()?;
    let best = |all: Vec<Figures>| all.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).context("no rounds");
    let (alone, Figures { seconds, peak_bytes, share_bytes, messages, message_bytes, checksum }) =
        (best(alone)?, best(ranked)?);
    ensure!(alone.checksum == checksum, "in {}, the ranks give other bits than one process", name(job));
    let (times, speed) = ([alone.seconds, seconds].map(|time| 1e3 * time), 100.0 * alone.seconds / seconds);
    let peak = if share_bytes > 0 { format!("{:.2}", peak_bytes as f64 / share_bytes as f64) } else { String::new() };
    println!(
        "{:<20}{:>12.1} ms{:>9.1} ms{speed:>12.0}%{messages:>10}{message_bytes:>12}{peak:>17}",
        name(job),
        times[0],
        times[1]
    );
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::parse();
    let jobs = if options.jobs.is_empty() { Job::value_variants() } else { &options.jobs };
    let Some(side) = options.side else {
        println!("The messages and their bytes are those that rank 0 sends.");
        println!("job                     one process       ranks  their speed  messages       bytes  peak over share");
        return jobs.iter().try_for_each(|job| compare(*job, &options));
    };
    let cluster = options.halo_steps.into_iter().fold(Cluster::new().cpu(), Cluster::halo_steps);
    let device = if side == Side::Rank { cluster.open()? } else { Device::cpu() };
    let figures = jobs[0].run(&device)?;
    if device.rank() == 0 {
        println!("{}", serde_json::to_string(&figures)?);
    }
    Ok(())
}
