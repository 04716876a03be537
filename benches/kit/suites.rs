//! Runs the test programs: all of them plainly, and a sample under compute-sanitizer.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::archive;
use crate::runner::{Job, Outcome, Runner};
use crate::tuned_paths::LARGEST_TILES;

const SANITIZERS: [&str; 3] = ["memcheck", "racecheck", "synccheck"];
/// Tests of the device suite: one for each schedule, and for faults.
const SAMPLE: &[&str] = &[
    "operands_broadcast",
    "a_fault_survives",
    "rows_of_strided_views",
    "the_wave_equals",
    "a_wave_is_blocked",
    "sources_and_probes_are_blocked",
    "every_pair_is_folded",
    "tuples_reduce",
    "transposed_operands",
    "cubes_follow",
    "tuples_scan",
    "nan_is_largest",
    "records_of_any_shape",
    "no_update_is_lost",
];

fn report(runner: &mut Runner, name: &str, outcome: &Outcome) {
    let verdicts = outcome.output.lines().filter(|line| line.starts_with("test result") || line.contains(" SUMMARY: "));
    let verdicts = Vec::from_iter(verdicts.map(|line| line.trim_start_matches(['=', ' ']))).join("; ");
    runner.say(format!(
        "- {name}, {} s: {}",
        outcome.time.as_secs(),
        if verdicts.is_empty() { "no result" } else { &verdicts }
    ));
    for failure in outcome.output.lines().filter(|line| line.ends_with("... FAILED")) {
        runner.say(format!("  - {failure}"));
    }
    if runner.passed(name, outcome) && outcome.output.contains(" 0 passed") {
        runner.fail(name, "It ran no test.");
    }
}

/// Gives the folder of the test programs.
fn unpack(runner: &Runner) -> Result<PathBuf> {
    let folder = runner.scratch.path().join("tests");
    if !folder.exists() {
        archive::unpack(&runner.folder.join("tests.tar.xz"), &folder)?;
    }
    Ok(folder)
}

/// Every program, by name.
pub fn run_all(runner: &mut Runner) -> Result<()> {
    let listing = unpack(runner)?.read_dir()?;
    let mut programs = listing.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    ensure!(!programs.is_empty(), "the kit holds no tests");
    programs.sort();
    for (index, program) in programs.iter().enumerate() {
        let outcome = runner.run(Job::new(program), runner.share(programs.len() - index))?;
        report(runner, &program.file_name().unwrap_or_default().to_string_lossy(), &outcome);
    }
    Ok(())
}

pub fn find_in_toolkit(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let toolkits = std::env::var_os("CUDA_HOME").into_iter().chain(["/usr/local/cuda".into()]);
    let folders = std::env::split_paths(&path).chain(toolkits.map(|toolkit| Path::new(&toolkit).join("bin")));
    folders.map(|folder| folder.join(program)).find(|program| program.is_file())
}

pub fn sanitize(runner: &mut Runner) -> Result<()> {
    let Some(sanitizer) = find_in_toolkit("compute-sanitizer") else {
        runner.say("It is not on the PATH, in CUDA_HOME or in /usr/local/cuda.");
        return Ok(());
    };
    for (index, tool) in SANITIZERS.into_iter().enumerate() {
        // The runtime handles the driver's errors itself, and expects some.
        let options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"];
        let job = Job::new(&sanitizer).with(options).with([unpack(runner)?.join("suite-device")]).with(SAMPLE);
        let outcome = runner.run(job.tuned(LARGEST_TILES), runner.share(SANITIZERS.len() - index))?;
        report(runner, tool, &outcome);
    }
    Ok(())
}
