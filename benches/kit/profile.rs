//! Sets the simulator's counts beside those of NVIDIA's profiler, for the same launches.
//!
//! The project's budgets rest on the simulator's counts, and this shows how far they can be trusted. Both sides run the
//! suite's jobs at their small sizes, so that the simulator can run every block.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::runner::{Job, Runner};
use crate::setup::Card;
use crate::suites::find_in_toolkit;

const SECTOR_BYTES: f64 = 32.0;
/// Each is completed by one of the operations beside it, and then by `.sum`.
const SECTORS: (&str, &[&str]) = ("l1tex__t_sectors_pipe_lsu_mem_global_op_", &["ld", "st", "atom", "red"]);
const WAVEFRONTS: (&str, &[&str]) = ("l1tex__data_pipe_lsu_wavefronts_mem_shared_op_", &["ld", "st", "atom"]);
/// The simulator has no caches, so it has nothing to set beside this.
const MEMORY_BYTES: &str = "dram__bytes.sum";
/// The cards that the simulator can pose as.
const ARCHITECTURES: [i32; 6] = [75, 80, 86, 89, 90, 120];
/// Each launch is then a call of its own, which every version of the profiler can follow.
const NO_GRAPHS: &str = "graph_launches=0";

/// The sums over all the launches of one kernel.
#[derive(Clone, Copy, Default)]
struct Counts {
    launches: usize,
    bytes: f64,
    wavefronts: f64,
    memory_bytes: f64,
}

type ByKernel = BTreeMap<String, Counts>;

/// The profiler prints a row for each metric of each launch, among lines of other kinds.
fn read_profile(output: &str) -> Result<ByKernel> {
    #[derive(Deserialize)]
    struct Row {
        #[serde(rename = "Kernel Name")]
        kernel: String,
        #[serde(rename = "Metric Name")]
        metric: String,
        #[serde(rename = "Metric Value")]
        value: String,
    }
    let (table, mut all) =
        (Vec::from_iter(output.lines().filter(|line| line.starts_with('"'))).join("\n"), ByKernel::new());
    for row in csv::Reader::from_reader(table.as_bytes()).deserialize() {
        let Row { kernel, metric, value } = row.context("cannot read the profiler's table")?;
        // A card that lacks a metric gives `n/a`, and the report then shows that the sum is not a number.
        let value = value.replace(',', "").parse().unwrap_or(f64::NAN);
        let counts = all.entry(kernel.split('(').next().unwrap_or_default().into()).or_default();
        match metric {
            _ if metric.starts_with(SECTORS.0) => counts.bytes += SECTOR_BYTES * value,
            _ if metric.starts_with(WAVEFRONTS.0) => counts.wavefronts += value,
            _ if metric == MEMORY_BYTES => {
                counts.launches += 1;
                counts.memory_bytes += value;
            }
            _ => {}
        }
    }
    Ok(all)
}

fn read_report(path: &Path) -> Result<ByKernel> {
    #[derive(Deserialize)]
    struct Launch {
        kernel: String,
        global_bytes: f64,
        shared_wavefronts: f64,
    }
    let mut all = ByKernel::new();
    for line in std::fs::read_to_string(path).context("the simulator wrote no report")?.lines() {
        let Launch { kernel, global_bytes, shared_wavefronts } = serde_json::from_str(line)?;
        let counts = all.entry(kernel).or_default();
        counts.launches += 1;
        counts.bytes += global_bytes;
        counts.wavefronts += shared_wavefronts;
    }
    Ok(all)
}

/// Runs the suite's jobs under another program.
fn suite_under(wrapper: Job, runner: &Runner) -> Job {
    wrapper.with([runner.program()]).with(["suite", "--once", "--small"]).tuned(NO_GRAPHS)
}

fn simulate(runner: &mut Runner, card: &Card) -> Result<Option<ByKernel>> {
    let report = runner.scratch.path().join("launches.jsonl");
    let earlier = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders = [runner.folder.join("simulator")].into_iter().chain(std::env::split_paths(&earlier));
    let architecture = if ARCHITECTURES.contains(&card.architecture) { card.architecture } else { 90 };
    runner.say(format!("- The simulator poses as sm_{architecture}."));
    let settings = [
        ("LD_LIBRARY_PATH", std::env::join_paths(folders.filter(|folder| !folder.as_os_str().is_empty()))?),
        ("KERNELSMITH_SIM_REPORT", report.clone().into()),
        ("KERNELSMITH_SIM_CARD", format!("sm_{architecture}").into()),
    ];
    let settings = settings.map(|(name, value)| [OsString::from(name), value].join("=".as_ref()));
    let outcome = runner.run(suite_under(Job::new("env").with(settings), runner), runner.time_left())?;
    runner.passed("the simulator", &outcome).then(|| read_report(&report)).transpose()
}

pub fn run(runner: &mut Runner, card: &Card) -> Result<()> {
    let Some(profiler) = find_in_toolkit("ncu") else {
        runner.say("`ncu` is not on the PATH, in CUDA_HOME or in /usr/local/cuda.");
        return Ok(());
    };
    let names =
        |(start, ends): (&'static str, &'static [&str])| ends.iter().map(move |end| format!("{start}{end}.sum"));
    let metrics = Vec::from_iter(names(SECTORS).chain(names(WAVEFRONTS)).chain([MEMORY_BYTES.into()])).join(",");
    // The profiler writes numbers as the locale does.
    let options = ["--csv", "--print-units", "base", "--metrics", &metrics];
    let wrapper = Job::new("env").with(["LC_ALL=C"]).with([profiler]).with(options);
    let outcome = runner.run(suite_under(wrapper, runner), runner.share(2))?;
    if outcome.output.contains("ERR_NVGPUCTRPERM") {
        runner.say("This user may not read the card's counters, so `ncu` measured nothing.");
        return Ok(());
    }
    let measured = runner.passed("ncu", &outcome).then(|| read_profile(&outcome.output)).transpose()?;
    let (Some(measured), Some(simulated)) = (measured, simulate(runner, card)?) else { return Ok(()) };

    runner.say("\nEach cell has the simulator's count, the profiler's, and the first over the second.\n");
    runner.say(
        "| kernel | launches | KiB requested | shared wavefronts | KiB that reached memory |\n|---|---|---|---|---|",
    );
    for (kernel, ours) in &simulated {
        let theirs = measured.get(kernel).copied().unwrap_or_default();
        let pair = |ours: f64, theirs: f64| match theirs {
            0.0 => format!("{ours:.0}, 0"),
            _ => format!("{ours:.0}, {theirs:.0}, {:.2}", ours / theirs),
        };
        runner.say(format!(
            "| `{kernel}` | {} | {} | {} | {:.0} |",
            pair(ours.launches as f64, theirs.launches as f64),
            pair(ours.bytes / 1024.0, theirs.bytes / 1024.0),
            pair(ours.wavefronts, theirs.wavefronts),
            theirs.memory_bytes / 1024.0
        ));
    }
    if measured.is_empty() {
        runner.fail("ncu", "It printed no table of metrics.");
    }
    Ok(())
}
