//! Tests, times and tunes Kernelsmith on a GPU, and writes one report. `scripts/gpu-kit` packs it.
//!
//! Whatever touches the card runs in a child process with a time limit, so that no hang or crash ends the run.

#[path = "../shared/benchmarks.rs"]
mod benchmarks;
mod comparison;
mod measure;
#[path = "../shared/probes.rs"]
mod probes;
mod runner;
mod setup;
mod suites;
mod sweep;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};
use runner::Runner;
use setup::Card;

/// Tests, times and tunes Kernelsmith on GPU 0. The exit status is 1 if anything failed or was cut short.
#[derive(Parser)]
#[command(name = "run", bin_name = "run")]
struct Options {
    /// Where to write the report
    #[arg(long, default_value = "report.md")]
    report: PathBuf,
    /// Only these steps
    #[arg(long, value_delimiter = ',')]
    steps: Vec<Step>,
    /// The limit on the whole run
    #[arg(long, default_value_t = 460)]
    seconds: u32,
    /// Use little data, to rehearse in the simulator
    #[arg(long, global = true)]
    small: bool,
    #[command(subcommand)]
    child: Option<Child>,
}

#[derive(Subcommand)]
enum Child {
    #[command(hide = true)]
    Describe,
    #[command(hide = true)]
    Measure { lock: PathBuf, jobs: Vec<String> },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Step {
    Tests,
    Sanitizer,
    Benchmarks,
    Sweep,
}

type Work = fn(&mut Runner, &Card) -> Result<()>;

/// With each one's share of the time. What a step leaves goes to those after it.
const STEPS: [(Step, &str, u32, Work); 4] = [
    (Step::Tests, "Tests", 100, suites::run_all),
    (Step::Sanitizer, "compute-sanitizer", 45, suites::sanitize),
    (Step::Benchmarks, "Benchmarks", 165, comparison::run),
    (Step::Sweep, "Tuning", 150, sweep::run),
];

fn run(options: &Options) -> Result<ExitCode> {
    let start = Instant::now();
    let end = start + Duration::from_secs(options.seconds.into());
    let mut runner = Runner::new(&options.report, options.small, end)?;
    runner.say("# Kernelsmith on a GPU\n");
    match setup::open_card(&mut runner) {
        Ok(card) => {
            let steps = Vec::from_iter(
                STEPS.iter().filter(|(step, ..)| options.steps.is_empty() || options.steps.contains(step)),
            );
            for (index, (_, title, share, work)) in steps.iter().enumerate() {
                let (now, shares) = (Instant::now(), steps[index..].iter().map(|(_, _, share, _)| share).sum::<u32>());
                runner.deadline = now + end.saturating_duration_since(now) * *share / shares;
                runner.say(format!("\n## {title}\n"));
                if let Err(error) = work(&mut runner, &card) {
                    runner.fail(title, format!("{error:#}"));
                }
            }
        }
        Err(error) => runner.fail("opening the GPU", format!("{error:#}")),
    }
    let failures = if runner.failures.is_empty() { "nothing".into() } else { runner.failures.join("; ") };
    runner
        .say(format!("\n## Summary\n\nThe run took {} s. Failed or cut short: {failures}.", start.elapsed().as_secs()));
    Ok(ExitCode::from(u8::from(!runner.failures.is_empty())))
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    match &options.child {
        None => return run(&options),
        Some(Child::Describe) => setup::describe()?,
        Some(Child::Measure { lock, jobs }) => measure::print(jobs, options.small, lock)?,
    }
    Ok(ExitCode::SUCCESS)
}
