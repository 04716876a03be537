//! Tests, times and tunes Kernelsmith on a GPU, and writes one report. `scripts/gpu-kit` packs it.
//!
//! Whatever touches the card runs in a child process with a time limit, so that no hang or crash ends the run.

#[path = "../suite/algorithms/mod.rs"]
mod algorithms;
mod archive;
#[path = "../shared/benchmarks.rs"]
mod benchmarks;
mod comparison;
mod evidence;
#[path = "../suite/harness.rs"]
mod harness;
#[expect(dead_code, reason = "the variants of jobs are not timed")]
#[path = "../suite/jobs/mod.rs"]
mod jobs;
mod measure;
mod outside_jobs;
#[path = "../shared/probes.rs"]
mod probes;
mod profile;
mod progress;
mod python;
mod runner;
mod setup;
mod suites;
mod sweep;
mod tuned_paths;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};
use evidence::Evidence;
use runner::Runner;
use setup::Card;

/// Tests, times and tunes Kernelsmith on GPU 0. The exit status is 1 if anything failed or was cut short.
#[derive(Parser)]
#[command(name = "run", bin_name = "run")]
struct Options {
    /// Where to write the report. The archive of logs and the progress of the sweep go beside it
    #[arg(long, default_value = "report.md")]
    report: PathBuf,
    /// Only these steps
    #[arg(long, value_delimiter = ',')]
    steps: Vec<Step>,
    /// The limit on the whole run
    #[arg(long, default_value_t = 520)]
    seconds: u32,
    /// Use little data, to rehearse in the simulator
    #[arg(long, global = true)]
    small: bool,
    #[command(flatten)]
    sweep: sweep::Options,
    #[command(subcommand)]
    child: Option<Child>,
}

#[derive(Subcommand)]
enum Child {
    #[command(hide = true)]
    Describe,
    #[command(hide = true)]
    Measure { lock: PathBuf, jobs: Vec<String> },
    #[command(hide = true)]
    Suite {
        #[arg(long)]
        once: bool,
        #[arg(long)]
        algorithms: bool,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Step {
    Tests,
    Python,
    Sanitizer,
    Benchmarks,
    Suite,
    Algorithms,
    Profile,
    Sweep,
}

/// The steps, with each one's share of the time. The time that a step leaves goes to the steps after it.
const STEPS: [(Step, &str, u32); 8] = [
    (Step::Tests, "Tests", 90),
    (Step::Python, "The Python package", 60),
    (Step::Sanitizer, "compute-sanitizer", 35),
    (Step::Profile, "The simulator beside the profiler", 30),
    (Step::Benchmarks, "Benchmarks", 100),
    (Step::Suite, "The suite", 110),
    (Step::Algorithms, "The library's algorithms", 50),
    (Step::Sweep, "Tuning", 45),
];

fn run_step(step: Step, runner: &mut Runner, card: &Card, options: &Options) -> Result<()> {
    match step {
        Step::Tests => suites::run_all(runner),
        Step::Python => python::run(runner),
        Step::Sanitizer => suites::sanitize(runner),
        Step::Benchmarks => comparison::run(runner, card),
        Step::Suite => outside_jobs::run_suite(runner, card),
        Step::Algorithms => outside_jobs::run_algorithms(runner, card),
        Step::Profile => profile::run(runner, card),
        Step::Sweep => sweep::run(runner, card, &options.sweep, &options.report.with_extension("sweep.json")),
    }
}

fn pack_evidence(runner: &mut Runner) {
    if let Err(error) = runner.evidence.pack() {
        runner.fail("writing the archive", format!("{error:#}"));
    }
}

fn run(options: &Options) -> Result<ExitCode> {
    let start = Instant::now();
    let end = start + Duration::from_secs(options.seconds.into());
    let evidence = Evidence::beside(&options.report, options.sweep.resume)?;
    let mut runner = Runner::new(&options.report, evidence, options.small, options.sweep.resume, end)?;
    runner.say("# Kernelsmith on a GPU\n");
    match setup::open_card(&mut runner) {
        Ok(card) => {
            let steps = Vec::from_iter(
                STEPS.iter().filter(|(step, ..)| options.steps.is_empty() || options.steps.contains(step)),
            );
            for (index, (step, title, share)) in steps.iter().enumerate() {
                let (now, shares) = (Instant::now(), steps[index..].iter().map(|(_, _, share)| share).sum::<u32>());
                runner.deadline = now + end.saturating_duration_since(now) * *share / shares;
                runner.say(format!("\n## {title}\n"));
                if let Err(error) = run_step(*step, &mut runner, &card, options) {
                    runner.fail(title, format!("{error:#}"));
                }
                // The machine may be taken away before the run ends.
                pack_evidence(&mut runner);
            }
        }
        Err(error) => {
            runner.fail("opening the GPU", format!("{error:#}"));
            pack_evidence(&mut runner);
        }
    }
    let failures = if runner.failures.is_empty() { "nothing".into() } else { runner.failures.join("; ") };
    runner
        .say(format!("\n## Summary\n\nThe run took {} s. Failed or cut short: {failures}.", start.elapsed().as_secs()));
    runner.say(format!(
        "\nEvery log, and the kernels of whatever failed, are in {}.\n",
        runner.evidence.archive.display()
    ));
    Ok(ExitCode::from(u8::from(!runner.failures.is_empty())))
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    match &options.child {
        None => return run(&options),
        Some(Child::Describe) => setup::describe()?,
        Some(Child::Measure { lock, jobs }) => measure::print(jobs, options.small, lock)?,
        Some(Child::Suite { once, algorithms }) => {
            let jobs = if *algorithms { algorithms::all() } else { jobs::JOBS.iter().collect() };
            outside_jobs::print(&jobs, options.small, *once)?
        }
    }
    Ok(ExitCode::SUCCESS)
}
