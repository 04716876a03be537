//! Our benchmarks, beside the card's copy bandwidth, their goals and the peers.

use anyhow::Result;
use kernelsmith_codegen::tuning::Tuning;

use crate::benchmarks;
use crate::measure::{Timing, measuring};
use crate::runner::{Job, Outcome, Runner};
use crate::setup::Card;
use crate::tuned_paths::{self, LARGEST_TILES};

/// `peers/gpu.py` knows them by these names. The slowest to compile come last.
const PEERS: [&str; 5] = ["cupy", "torch", "numba", "jax", "torch-compiled"];
pub const STREAMING_GOAL: f64 = 0.95;
/// One step of the wave reads two f32 and writes one.
const WAVE_BYTES_PER_CELL: f64 = 12.0;

/// What a benchmark should reach on an H100.
#[derive(Clone, Copy)]
enum Goal {
    Streaming,
    TimesTheOneStepLimit(f64),
    Milliseconds(f64),
}

/// For each benchmark that needs it: how many times its full size it must be to lie well beyond the L2 cache,
/// and its goal. Any other benchmark runs at its full size.
const PLANS: [(&str, usize, Option<Goal>); 6] = [
    ("add_one", 10, Some(Goal::Streaming)),
    ("squared_error", 20, Some(Goal::Streaming)),
    ("replay", 2, Some(Goal::Streaming)),
    ("fdtd", 64, None),
    ("fdtd_large", 4, Some(Goal::TimesTheOneStepLimit(4.0))),
    ("mahalanobis", 1, Some(Goal::Milliseconds(1.5))),
];

fn plan(name: &str) -> (String, Option<Goal>) {
    let (times, goal) = PLANS.iter().find(|(known, ..)| *known == name).map_or((1, None), |plan| (plan.1, plan.2));
    (format!("{name}:{times}"), goal)
}

/// `copy` is in GB/s.
fn judge(goal: Goal, ours: &Timing, copy: f64) -> String {
    let (figures, is_met) = match goal {
        Goal::Streaming => {
            let share = ours.rate / copy;
            (
                format!("{:.1}% of the copy bandwidth, against {}%", 100.0 * share, 100.0 * STREAMING_GOAL),
                share >= STREAMING_GOAL,
            )
        }
        Goal::TimesTheOneStepLimit(goal) => {
            let times = ours.rate * WAVE_BYTES_PER_CELL / copy;
            (format!("{times:.2} times the one-step memory limit, against {goal}"), times >= goal)
        }
        Goal::Milliseconds(goal) => (format!("{goal} ms"), ours.seconds * 1e3 <= goal),
    };
    format!("{}: {figures}", if is_met { "met" } else { "**not met**" })
}

/// None if it failed or its result was wrong.
fn time_ours(runner: &mut Runner, card: &Card, job: &str) -> Result<Option<Timing>> {
    let overrides = if runner.is_small { LARGEST_TILES } else { "" };
    let outcome = runner.run(measuring(runner).with([job]).tuned(overrides), runner.time_left() / 4)?;
    let sources = outcome.exhibit.cuda_sources()?;
    let Some(timing) = runner.passed(job, &outcome).then(|| Timing::all_in(&outcome).pop()).flatten() else {
        return Ok(None);
    };
    let [taken, missed] = tuned_paths::taken_and_missed(&timing.name, Tuning::of(card.architecture), &sources);
    let paths = if taken.is_empty() { String::new() } else { format!(", with {}", taken.join(" and ")) };
    runner.say(format!("- {job}: {:.3} ms, {:.1} {}/s{paths}", timing.seconds * 1e3, timing.rate, timing.unit));
    if !missed.is_empty() {
        runner.fail(format!("the tuned path of {job}"), format!("It ran without {}.", missed.join(" or ")));
    }
    Ok(Some(timing))
}

/// Every peer needs NumPy, and so do the scripts that look for them.
pub fn has_numpy(runner: &mut Runner) -> Result<bool> {
    let probe = Job::new("python3").with(["-c", "import numpy; print('ready')"]);
    let is_ready = runner.run(probe, runner.time_left())?.output.lines().any(|line| line == "ready");
    if !is_ready {
        runner.say("- There is no `python3` with NumPy, so there are no peers.");
    }
    Ok(is_ready)
}

/// The first argument names the peer. Gives `None` if that is not installed.
pub fn run_peer(
    runner: &mut Runner,
    card: &Card,
    script: &str,
    arguments: &[&str],
    peers_left: usize,
) -> Result<Option<Outcome>> {
    let flags = [runner.is_small.then_some("--small"), card.is_simulated.then_some("--cpu")];
    let job = Job::new("python3").with([runner.folder.join("peers").join(script)]).with(flags.into_iter().flatten());
    let (peer, outcome) = (arguments[0], runner.run(job.with(arguments), runner.share(peers_left))?);
    let records = outcome.records();
    if records.iter().any(|record| record["installed"] == false) {
        runner.say(format!("- {peer} is not installed."));
        return Ok(None);
    }
    let (timings, version) = (Timing::all_in(&outcome), records.iter().find_map(|record| record["version"].as_str()));
    let times = Vec::from_iter(timings.iter().map(|timing| format!("{} {:.3} ms", timing.name, timing.seconds * 1e3)));
    runner.say(format!(
        "- {peer} {}, {:.0?}: {}",
        version.unwrap_or("of unknown version"),
        outcome.time,
        times.join(", ")
    ));
    runner.passed(peer, &outcome);
    Ok(Some(outcome))
}

pub fn run(runner: &mut Runner, card: &Card) -> Result<()> {
    let (jobs, goals): (Vec<_>, Vec<_>) = benchmarks::all().iter().map(|(name, _)| plan(name)).unzip();
    let mut timed = Vec::new();
    for job in ["copy", "upload", "download"].into_iter().chain(jobs.iter().map(String::as_str)) {
        timed.push(time_ours(runner, card, job)?);
    }
    let ours = timed.split_off(timed.len() - jobs.len());
    let copy = timed.swap_remove(0).filter(|_| card.has_goals);

    let mut peers = Vec::new();
    let present = if has_numpy(runner)? { &PEERS[..] } else { &[] };
    for (index, peer) in present.iter().enumerate() {
        let arguments = Vec::from_iter([*peer].into_iter().chain(jobs.iter().map(String::as_str)));
        let outcome = run_peer(runner, card, "gpu.py", &arguments, present.len() - index)?;
        peers.extend(outcome.map(|outcome| (peer, Timing::all_in(&outcome))));
    }

    let names: String = peers.iter().map(|(peer, _)| format!(" {peer} |")).collect();
    runner.say("\nTimes in ms. After a colon is how many times its full size a benchmark has.\n");
    runner.say(format!(
        "| benchmark | Kernelsmith |{names} goal on an H100 |\n|---|---|---|{}",
        "---|".repeat(peers.len())
    ));
    for ((job, goal), ours) in jobs.iter().zip(goals).zip(&ours) {
        let name = job.split(':').next();
        let theirs = peers.iter().map(|(_, timings)| timings.iter().find(|timing| Some(&*timing.name) == name));
        let cell = |timing: Option<&Timing>| {
            timing.map_or(" none |".into(), |timing| format!(" {:.3} |", timing.seconds * 1e3))
        };
        let times: String = [ours.as_ref()].into_iter().chain(theirs).map(cell).collect();
        let verdict = match (goal, ours, &copy) {
            (Some(goal), Some(ours), Some(copy)) => judge(goal, ours, copy.rate),
            (Some(_), ..) => "not judged".into(),
            (None, ..) => String::new(),
        };
        runner.say(format!("| {job} |{times} {verdict} |"));
    }
    Ok(())
}
