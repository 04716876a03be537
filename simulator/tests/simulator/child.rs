//! Runs part of a test in a child process, since the simulator's options hold for a whole process.

use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const MARKER: &str = "SIMULATOR_TEST_CHILD";

pub struct Child {
    pub output: Output,
    folder: TempDir,
}

/// Runs `scripts/simulate` in a folder of its own.
pub fn simulate(arguments: &[&str]) -> Child {
    let folder = TempDir::new().unwrap();
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/simulate"));
    let output = command.args(arguments).current_dir(&folder).env(MARKER, "1").output().unwrap();
    Child { output, folder }
}

/// In the parent, starts the current test again under `options`, and returns how that went. In
/// that child, runs `body` and returns nothing.
pub fn try_under(options: &str, body: impl FnOnce()) -> Option<Child> {
    if std::env::var_os(MARKER).is_some() {
        body();
        return None;
    }
    let (program, test) = (std::env::current_exe().unwrap(), std::thread::current());
    let command = [program.to_str().unwrap(), "--exact", test.name().unwrap()];
    Some(simulate(&Vec::from_iter(options.split_whitespace().chain(command))))
}

/// Like [`try_under`], and the child must pass.
#[track_caller]
pub fn under(options: &str, body: impl FnOnce()) -> Option<Child> {
    let child = try_under(options, body)?;
    let passed = child.output.status.success() && child.stdout().contains("1 passed");
    assert!(passed, "{}{}", child.stdout(), child.stderr());
    Some(child)
}

impl Child {
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.output.stdout).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.output.stderr).into_owned()
    }

    pub fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    pub fn json_lines(&self, name: &str) -> Vec<Value> {
        self.file(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
