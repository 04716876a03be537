//! Runs the Python package's tests, with the machine's own CuPy, PyTorch and JAX.

use anyhow::Result;

use crate::archive;
use crate::runner::{Job, Runner};

const LIST_MISSING: &str =
    "import importlib.util, sys; print(*(n for n in sys.argv[1:] if not importlib.util.find_spec(n)))";
const NEEDED: [&str; 2] = ["numpy", "scipy"];
/// Each library, and what the names of the tests that need it contain.
const OPTIONAL: [(&str, &str); 4] =
    [("cupy", "cupy"), ("jax", "jax"), ("torch", "torch"), ("numba_cuda", "test_streams")];

pub fn run(runner: &mut Runner) -> Result<()> {
    let libraries = NEEDED.into_iter().chain(OPTIONAL.map(|(library, _)| library));
    let search = runner.run(Job::new("python3").with(["-c", LIST_MISSING]).with(libraries), runner.time_left())?;
    let missing = Vec::from_iter(search.output.split_whitespace());
    if search.problem.is_some() || NEEDED.iter().any(|library| missing.contains(library)) {
        runner.say("These tests need `python3` with NumPy and SciPy.");
        return Ok(());
    }
    let left_out = Vec::from_iter(OPTIONAL.iter().filter(|(library, _)| missing.contains(library)));
    left_out
        .iter()
        .for_each(|(library, _)| runner.say(format!("- {library} is not installed, so its tests are left out.")));

    // The archive also holds the tests' kernels, which go into the cache that the runner gives to every job.
    let folder = runner.scratch.path().to_owned();
    archive::unpack(&runner.folder.join("python.tar.xz"), &folder)?;

    let chosen = Vec::from_iter(left_out.iter().map(|(_, tests)| format!("not {tests}"))).join(" and ");
    let path = format!("PYTHONPATH={}", folder.join("packages").display());
    // JAX would take most of the card's memory for itself.
    let python = Job::new("env").with([&path, "XLA_PYTHON_CLIENT_PREALLOCATE=false", "python3"]);
    let pytest =
        python.with(["-m", "pytest", "--quiet", "--tb=short", "-k", &chosen]).with([folder.join("python/tests")]);
    let outcome = runner.run(pytest, runner.time_left())?;
    runner.say(format!("- pytest: {}", outcome.output.lines().last().unwrap_or("no result")));
    runner.passed("the Python package's tests", &outcome);
    Ok(())
}
