//! The sixteen jobs of `benches/suite`, beside the fastest of CuPy, PyTorch and JAX, and the library's algorithms
//! beside CuPy and PyTorch.

use anyhow::{Context, Result, ensure};
use kernelsmith::Device;
use serde::Deserialize;
use serde_json::json;

use crate::algorithms;
use crate::comparison::{has_numpy, run_peer};
use crate::harness::Bench;
use crate::jobs::{JOBS, Job};
use crate::runner::{Outcome, Runner};
use crate::setup::Card;

/// `peers/gpu_suite.py` knows them by these names. The slowest to compile come last.
const PEERS: [&str; 4] = ["cupy", "torch", "jax", "torch-compiled"];
/// The geometric mean of the best peer's time over ours.
const GOAL: f64 = 1.15;

/// What a child prints for one job.
#[derive(Deserialize)]
struct Measured {
    benchmark: String,
    seconds: f64,
    checksum: f64,
    /// The fraction by which a peer's checksum may differ from ours.
    #[serde(default)]
    tolerance: f64,
}

fn all_in(outcome: &Outcome) -> Vec<Measured> {
    outcome.records().into_iter().filter_map(|record| serde_json::from_value(record).ok()).collect()
}

/// In a child. With `once`, each job runs a single time and is not checked, as suits a profiler.
pub fn print(jobs: &[&Job], small: bool, once: bool) -> Result<()> {
    let bench = |device, once| Bench { device, variant: String::new(), small, once, explain: false, times: 1 };
    let (gpu, cpu, mut failed) = (bench(Device::cuda(0)?, once || small), bench(Device::cpu(), true), Vec::new());
    for job in jobs {
        let checked = (job.run)(&gpu).context("it failed").and_then(|report| {
            let expected = if once { report.checksum } else { (job.run)(&cpu)?.checksum };
            ensure!(
                report.checksum == expected,
                "its checksum is {:e}, and the CPU path's is {expected:e}",
                report.checksum
            );
            Ok(json!({ "benchmark": job.name, "seconds": report.timing.seconds, "checksum": report.checksum }))
        });
        match checked {
            Ok(line) => println!("{line}"),
            Err(error) => {
                eprintln!("{}: {error:#}", job.name);
                failed.push(job.name);
            }
        }
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(())
}

/// A peer's time counts only if its result is ours.
fn agreeing(runner: &mut Runner, peer: &str, theirs: Vec<Measured>, ours: &[Measured]) -> Vec<Measured> {
    let agrees = |theirs: &Measured| {
        let Some(ours) = ours.iter().find(|ours| ours.benchmark == theirs.benchmark) else { return true };
        let is_close = (theirs.checksum - ours.checksum).abs() <= theirs.tolerance * ours.checksum.abs();
        if !is_close {
            let details = format!("Its checksum is {:e}, and ours is {:e}.", theirs.checksum, ours.checksum);
            runner.fail(format!("{} in {peer}", theirs.benchmark), details);
        }
        is_close
    };
    theirs.into_iter().filter(agrees).collect()
}

struct Compared {
    /// The best peer's time over ours, for each job that has both.
    ratios: Vec<(f64, &'static str)>,
    /// Every job was timed in every peer.
    is_whole: bool,
}

/// Prints a table of times. `flags` make our own child run these jobs.
fn compare(runner: &mut Runner, card: &Card, jobs: &[&Job], flags: &[&str], wanted: &[&str]) -> Result<Compared> {
    let outcome = runner.run(runner.own_job("suite").with(flags), runner.share(1 + wanted.len()))?;
    runner.passed("our own jobs", &outcome);
    let (ours, mut peers) = (all_in(&outcome), Vec::new());
    let present = if has_numpy(runner)? { wanted } else { &[] };
    for (index, peer) in present.iter().enumerate() {
        let arguments = Vec::from_iter([*peer].into_iter().chain(jobs.iter().map(|job| job.name)));
        if let Some(outcome) = run_peer(runner, card, "gpu_suite.py", &arguments, present.len() - index)? {
            peers.push((peer, agreeing(runner, peer, all_in(&outcome), &ours)));
        }
    }

    let names: String = peers.iter().map(|(peer, _)| format!(" {peer} |")).collect();
    runner.say("\nTimes in ms. A ratio is the best peer's time over ours.\n");
    runner.say(format!("| job | Kernelsmith |{names} ratio |\n|---|---|---|{}", "---|".repeat(peers.len())));
    let mut ratios = Vec::new();
    for job in jobs {
        let time = |all: &[Measured]| all.iter().find(|one| one.benchmark == job.name).map(|one| one.seconds * 1e3);
        let theirs: Vec<_> = peers.iter().map(|(_, theirs)| time(theirs)).collect();
        let ratio = theirs.iter().flatten().copied().reduce(f64::min).zip(time(&ours)).map(|(best, ours)| best / ours);
        let cell = |figure: Option<f64>| figure.map_or(" none |".into(), |figure| format!(" {figure:.3} |"));
        let cells: String = [time(&ours)].into_iter().chain(theirs).chain([ratio]).map(cell).collect();
        runner.say(format!("| {} |{cells}", job.name));
        ratios.extend(ratio.map(|ratio| (ratio, job.name)));
    }
    let has_peers = peers.len() == wanted.len() && peers.iter().all(|(_, theirs)| theirs.len() == jobs.len());
    Ok(Compared { is_whole: has_peers && ratios.len() == jobs.len(), ratios })
}

pub fn run_algorithms(runner: &mut Runner, card: &Card) -> Result<()> {
    compare(runner, card, &algorithms::all(), &["--algorithms"], &PEERS[..2]).map(drop)
}

pub fn run_suite(runner: &mut Runner, card: &Card) -> Result<()> {
    let Compared { ratios, is_whole } = compare(runner, card, &Vec::from_iter(JOBS), &[], &PEERS)?;
    let Some((least, worst)) = ratios.iter().min_by(|a, b| a.0.total_cmp(&b.0)) else { return Ok(()) };
    let mean = (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let verdict = match (card.has_goals, is_whole, mean >= GOAL) {
        (false, ..) => "is not judged",
        (true, false, _) => "is not judged, since some times are missing",
        (true, true, true) => "is met",
        (true, true, false) => "is **not met**",
    };
    runner.say(format!(
        "\nOver {} jobs the geometric mean is {mean:.2}, and the worst is {worst} at {least:.2}. The goal of {GOAL} {verdict}.",
        ratios.len()
    ));
    Ok(())
}
