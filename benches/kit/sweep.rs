//! Tries each value of each entry of the tuning table, one entry at a time, keeping what wins.

use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use clap::builder::PossibleValuesParser;
use kernelsmith_codegen::tuning::{BASE, Tuning};

use crate::comparison::STREAMING_GOAL;
use crate::measure::{Timing, measuring};
use crate::probes::{self, Probe};
use crate::progress::{Progress, Swept};
use crate::runner::{Outcome, Runner};
use crate::setup::Card;

/// A value must take less than this share of the present one's time. A smaller gain may be noise.
const WINNING_RATIO: f64 = 0.98;
/// One round of trials may take only a part of the time that is left, in case it hangs.
const ROUNDS_IN_RESERVE: u32 = 3;
const SHORTEST_ROUND: Duration = Duration::from_secs(4);

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// Sweep only these schedules
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(by_schedule().map(|probes| probes[0].schedule)))]
    schedules: Vec<String>,
    /// Keep what an earlier run with this --report has swept, and add to its report
    #[arg(long)]
    pub resume: bool,
}

fn by_schedule() -> impl Iterator<Item = &'static [Probe]> {
    probes::ALL.chunk_by(|first, second| first.schedule == second.schedule)
}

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
    progress: Progress,
    progress_file: &'a Path,
    untried: usize,
}

impl Sweep<'_> {
    fn best(&self) -> Result<Tuning> {
        self.default.overridden(&self.progress.overrides()).map_err(anyhow::Error::msg)
    }

    /// The entries of a schedule that are still to be swept, with their present values and those that they may have.
    fn entries_left(&self, schedule: &str) -> Vec<(&'static str, usize, &'static [usize])> {
        let mut default = self.default;
        let entries = default.entries().into_iter().map(|(name, value, allowed)| (name, *value, allowed));
        entries.filter(|(name, ..)| belongs_to(name, schedule) && !self.progress.entries.contains_key(*name)).collect()
    }

    /// Runs them side by side. Each gives the times of the probes whose results were right, and none if there is no time.
    fn trials(&mut self, probes: &[&Probe], tunings: &[Tuning]) -> Result<Vec<Vec<Timing>>> {
        let limit = self.runner.time_left() / ROUNDS_IN_RESERVE;
        if limit < SHORTEST_ROUND {
            self.untried += tunings.len();
            return Ok(tunings.iter().map(|_| Vec::new()).collect());
        }
        let overrides = Vec::from_iter(tunings.iter().map(|tuning| differences(*tuning, self.default, "=").join(",")));
        let (runner, names) = (&*self.runner, || probes.iter().map(|probe| probe.name));
        let outcomes = thread::scope(|scope| {
            let jobs = overrides.iter().map(|overrides| measuring(runner).with(names()).tuned(overrides));
            let children = Vec::from_iter(jobs.map(|job| scope.spawn(move || runner.run(job, limit))));
            children.into_iter().map(|child| child.join().expect("it only waits")).collect::<Result<Vec<_>>>()
        })?;
        let read = |(overrides, outcome): (&String, Outcome)| {
            self.runner.passed(format!("{} with [{overrides}]", probes[0].schedule), &outcome);
            Timing::all_in(&outcome)
        };
        Ok(overrides.iter().zip(outcomes).map(read).collect())
    }

    /// Gives the probes whose results were right. `copy` is the card's copy bandwidth, in GB/s.
    fn measure_defaults(
        &mut self,
        probes: &'static [Probe],
        card: &Card,
        copy: Option<f64>,
    ) -> Result<Vec<&'static Probe>> {
        let timings = self.trials(&Vec::from_iter(probes), &[self.default])?.remove(0);
        let mut passed = Vec::new();
        for probe in probes {
            let Some(timing) = timings.iter().find(|timing| timing.name == probe.name) else { continue };
            let mut line = format!("- {}: {:.3} ms", probe.name, timing.seconds * 1e3);
            if let Some(share) = copy.filter(|_| probe.is_streaming).map(|copy| timing.rate / copy) {
                line += &format!(", {:.1}% of the copy bandwidth", 100.0 * share);
                line += if card.has_goals && share < STREAMING_GOAL { " (**under the goal**)" } else { "" };
            }
            self.runner.say(line);
            passed.push(probe);
        }
        Ok(passed)
    }

    /// The value in place is timed again beside the others, so that a drift of the card's clock favours none.
    fn tune(&mut self, probes: &[&Probe]) -> Result<()> {
        for (name, usual, allowed) in self.entries_left(probes[0].schedule) {
            let best = self.best()?;
            let with = |value| best.overridden(&format!("{name}={value}")).map_err(anyhow::Error::msg);
            let trials = self.trials(probes, &allowed.iter().map(with).collect::<Result<Vec<_>>>()?)?;
            let complete = allowed.iter().zip(trials).filter(|(_, timings)| timings.len() == probes.len());
            let scores = Vec::from_iter(complete.map(|(value, timings)| (*value, score(&timings))));
            let Some(&(_, usual_score)) = scores.iter().find(|(value, _)| *value == usual) else {
                self.runner.say(format!("- `{name}`: not measured"));
                continue;
            };
            let winners = scores.iter().filter(|(_, score)| *score < WINNING_RATIO * usual_score);
            let best_value = winners.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(usual, |(value, _)| *value);
            let ratios =
                Vec::from_iter(scores.iter().map(|(value, score)| format!("{value} gives {:.3}", score / usual_score)));
            let summary = format!("- `{name}`, now {usual}: {}", ratios.join(", "));
            self.runner.say(&summary);
            self.progress.entries.insert(name.into(), Swept { best_value, summary });
            self.progress.save(self.progress_file)?;
        }
        Ok(())
    }

    fn print_best(&mut self, card: &Card) -> Result<()> {
        let fields: String = differences(self.best()?, BASE, ": ").iter().map(|field| format!("{field}, ")).collect();
        let arm = if fields.is_empty() { "BASE".into() } else { format!("Self {{ {fields}..BASE }}") };
        let advice = if card.is_rehearsal {
            "Not to be used, since this is a rehearsal"
        } else {
            "For the top of `Tuning::of`, in `codegen/src/tuning.rs`"
        };
        self.runner.say(format!("\n{advice}:\n\n```rust\n{} => {arm},\n```", card.architecture));
        Ok(())
    }
}

/// An entry's name starts with that of its schedule.
fn belongs_to(entry: &str, schedule: &str) -> bool {
    entry.strip_prefix(schedule).is_some_and(|rest| rest.starts_with('_'))
}

pub fn run(runner: &mut Runner, card: &Card, options: &Options, progress_file: &Path) -> Result<()> {
    let setting = format!("{} at {} sizes", card.description, if runner.is_small { "small" } else { "full" });
    let progress = if options.resume { Progress::resume(progress_file, &setting)? } else { Progress::new(setting) };
    progress.save(progress_file)?;
    let copy = Timing::of(runner, "copy", runner.time_left() / 4)?.filter(|_| !card.is_rehearsal).map(|copy| copy.rate);
    let mut default = Tuning::of(card.architecture);
    let mut sweep = Sweep { runner, default, progress, progress_file, untried: 0 };
    for (name, ..) in default.entries() {
        if !probes::ALL.iter().any(|probe| belongs_to(name, probe.schedule)) {
            sweep.runner.say(format!("`{name}` is not swept, since its schedule has no probe.\n"));
        }
    }

    // All the defaults come first, so that they are known even if the time runs out.
    sweep.runner.say("With the default table:\n");
    let mut measured = Vec::new();
    for probes in by_schedule() {
        let schedule = probes[0].schedule;
        let is_wanted = options.schedules.is_empty() || options.schedules.iter().any(|wanted| wanted == schedule);
        if is_wanted && !sweep.entries_left(schedule).is_empty() {
            measured.push(sweep.measure_defaults(probes, card, copy)?);
        }
    }
    sweep.runner.say("\nEach value's time over the present value's, with the winners above it in place:\n");
    for swept in sweep.progress.entries.values() {
        sweep.runner.say(format!("{} (from an earlier run)", swept.summary));
    }
    measured.iter().filter(|probes| !probes.is_empty()).try_for_each(|probes| sweep.tune(probes))?;

    if sweep.untried > 0 {
        let advice = "run again with `--steps sweep --resume`";
        sweep.runner.fail("the end of the sweep", format!("There was no time for {} trials; {advice}.", sweep.untried));
    }
    sweep.print_best(card)
}
