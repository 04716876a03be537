//! Tries each value of each entry of the tuning table, one entry at a time, keeping what wins.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use kernelsmith_codegen::tuning::{BASE, Tuning};

use crate::comparison::STREAMING_GOAL;
use crate::measure::{Timing, measuring};
use crate::probes::{self, Probe};
use crate::runner::{Outcome, Runner};
use crate::setup::Card;

/// A value must take less than this share of the present one's time. A smaller gain may be noise.
const WINNING_RATIO: f64 = 0.98;
/// One round of trials may take only a part of the time that is left, in case it hangs.
const ROUNDS_IN_RESERVE: u32 = 3;
const SHORTEST_ROUND: Duration = Duration::from_secs(4);

fn differences(mut tuning: Tuning, mut from: Tuning, between: &str) -> Vec<String> {
    let changed = tuning.entries().into_iter().zip(from.entries()).filter(|(ours, theirs)| ours.1 != theirs.1);
    changed.map(|((name, value, _), _)| format!("{name}{between}{value}")).collect()
}

/// The geometric mean over a schedule's probes.
fn score(timings: &[Timing]) -> f64 {
    (timings.iter().map(|timing| timing.seconds.ln()).sum::<f64>() / timings.len() as f64).exp()
}

struct Sweep<'a> {
    runner: &'a mut Runner,
    default: Tuning,
    best: Tuning,
    untried: usize,
}

impl Sweep<'_> {
    /// Runs them side by side, and checks each probe's result. None where that failed, or there was no time.
    fn trials(&mut self, probes: &[&Probe], tunings: &[Tuning]) -> Result<Vec<Option<Vec<Timing>>>> {
        let limit = self.runner.time_left() / ROUNDS_IN_RESERVE;
        if limit < SHORTEST_ROUND {
            self.untried += tunings.len();
            return Ok(tunings.iter().map(|_| None).collect());
        }
        let overrides = Vec::from_iter(tunings.iter().map(|tuning| differences(*tuning, self.default, "=").join(",")));
        let (runner, names) = (&*self.runner, || probes.iter().map(|probe| probe.name));
        let outcomes = thread::scope(|scope| {
            let jobs = overrides.iter().map(|overrides| measuring(runner).with(names()).tuned(overrides));
            let children = Vec::from_iter(jobs.map(|job| scope.spawn(move || runner.run(job, limit))));
            children.into_iter().map(|child| child.join().expect("it only waits")).collect::<Result<Vec<_>>>()
        })?;
        let read = |(overrides, outcome): (&String, Outcome)| {
            self.runner
                .passed(format!("{} with [{overrides}]", probes[0].schedule), &outcome)
                .then(|| Timing::all_in(&outcome))
        };
        Ok(overrides.iter().zip(outcomes).map(read).collect())
    }

    fn print_defaults(&mut self, probes: &[&Probe], timings: &[Timing], copy: Option<f64>) {
        for (probe, timing) in probes.iter().zip(timings) {
            let share = copy.filter(|_| probe.is_streaming).map(|copy| timing.rate / copy);
            let verdict = share.map_or(String::new(), |share| {
                format!(
                    ", {:.1}% of the copy bandwidth{}",
                    100.0 * share,
                    if share < STREAMING_GOAL { " (**under the goal**)" } else { "" }
                )
            });
            self.runner.say(format!("- {}: {:.3} ms{verdict}", probe.name, timing.seconds * 1e3));
        }
    }

    /// The value in place is timed again beside the others, so that a drift of the card's clock favours none.
    fn tune(&mut self, probes: &[&Probe]) -> Result<()> {
        let mut default = self.default;
        for (name, usual, allowed) in
            default.entries().into_iter().filter(|(name, ..)| schedule_of(name) == probes[0].schedule)
        {
            let with = |value| self.best.overridden(&format!("{name}={value}")).map_err(anyhow::Error::msg);
            let tunings = allowed.iter().map(with).collect::<Result<Vec<_>>>()?;
            let trials = allowed.iter().zip(&tunings).zip(self.trials(probes, &tunings)?);
            let scores = Vec::from_iter(
                trials.filter_map(|((value, tuning), timings)| Some((*value, *tuning, score(&timings?)))),
            );
            let Some(&(.., usual_score)) = scores.iter().find(|(value, ..)| value == usual) else {
                self.runner.say(format!("- `{name}`: not measured"));
                continue;
            };
            let winners = scores.iter().filter(|(.., score)| *score < WINNING_RATIO * usual_score);
            self.best = winners.min_by(|a, b| a.2.total_cmp(&b.2)).map_or(self.best, |(_, tuning, _)| *tuning);
            let ratios = Vec::from_iter(
                scores.iter().map(|(value, _, score)| format!("{value} gives {:.3}", score / usual_score)),
            );
            self.runner.say(format!("- `{name}`, now {usual}: {}", ratios.join(", ")));
        }
        Ok(())
    }
}

fn schedule_of(entry: &str) -> &str {
    entry.split('_').next().unwrap_or(entry)
}

pub fn run(runner: &mut Runner, card: &Card) -> Result<()> {
    let is_rehearsal = card.is_simulated || runner.is_small;
    let copy = Timing::of(runner, "copy", runner.time_left() / 4)?.filter(|_| !is_rehearsal).map(|copy| copy.rate);
    let mut default = Tuning::of(card.architecture);
    let mut sweep = Sweep { runner, default, best: default, untried: 0 };
    for (name, ..) in default.entries() {
        if !probes::ALL.iter().any(|probe| probe.schedule == schedule_of(name)) {
            sweep.runner.say(format!("`{name}` is not swept, since its schedule has no probe.\n"));
        }
    }

    // All the defaults come first, so that they are known even if the time runs out.
    sweep.runner.say("With the default table:\n");
    let (all, mut measured) = (Vec::from_iter(probes::ALL), Vec::new());
    for probes in all.chunk_by(|first, second| first.schedule == second.schedule) {
        if let Some(timings) = sweep.trials(probes, &[default])?.pop().flatten() {
            sweep.print_defaults(probes, &timings, copy);
            measured.push(probes);
        }
    }
    sweep.runner.say("\nEach value's time over the present value's, with the winners above it in place:\n");
    measured.into_iter().try_for_each(|probes| sweep.tune(probes))?;

    if sweep.untried > 0 {
        sweep.runner.fail(
            "the end of the sweep",
            format!("There was no time for {} trials; run again with `--steps sweep`.", sweep.untried),
        );
    }
    let fields: String = differences(sweep.best, BASE, ": ").iter().map(|field| format!("{field}, ")).collect();
    let arm = if fields.is_empty() { "BASE".into() } else { format!("Self {{ {fields}..BASE }}") };
    let advice = if is_rehearsal {
        "Not to be used, since this is a rehearsal"
    } else {
        "For the top of `Tuning::of`, in `codegen/src/tuning.rs`"
    };
    runner.say(format!("\n{advice}:\n\n```rust\n{} => {arm},\n```", card.architecture));
    Ok(())
}
