//! Runs a test's body on several ranks.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Output};

/// It is set in the ranks, and names a folder that they share.
const FOLDER: &str = "KERNELSMITH_TEST_FOLDER";

/// A test whose body runs on each of these numbers of ranks in turn, with one [`folder`] for them all.
macro_rules! on_ranks {
    ($counts:expr, fn $name:ident() $body:block) => {
        #[test]
        fn $name() {
            if $crate::launch::is_rank() {
                return $body;
            }
            let folder = tempfile::tempdir().unwrap();
            for count in $counts {
                let output = $crate::launch::run(concat!(module_path!(), "::", stringify!($name)), count, &folder);
                $crate::launch::expect_passed(&output, count);
            }
        }
    };
}

pub fn is_rank() -> bool {
    env::var_os(FOLDER).is_some()
}

pub fn folder() -> PathBuf {
    env::var_os(FOLDER).unwrap().into()
}

/// A hang ends in a failure.
pub fn run(path: &str, ranks: usize, folder: &tempfile::TempDir) -> Output {
    run_with(path, ranks, folder, &[])
}

/// Each setting, such as `NAME=value`, is added to the ranks' environment and not to the launcher's.
pub fn run_with(path: &str, ranks: usize, folder: &tempfile::TempDir, settings: &[String]) -> Output {
    let (name, limit) = (path.split_once("::").unwrap().1, env::var("KERNELSMITH_TEST_LIMIT").unwrap_or("300".into()));
    Command::new("timeout")
        .args([&limit, "mpiexec", "-n", &ranks.to_string(), "env"])
        .args(settings)
        .arg(env::current_exe().unwrap())
        .args(["--exact", name, "--test-threads=1", "--nocapture"])
        .env(FOLDER, folder.path())
        .env("RAYON_NUM_THREADS", "1")
        .output()
        .unwrap()
}

pub fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

pub fn expect_passed(output: &Output, ranks: usize) {
    let text = printed(output);
    assert!(output.status.success() && text.matches("1 passed").count() == ranks, "on {ranks} ranks:\n{text}");
    print!("{text}");
}
