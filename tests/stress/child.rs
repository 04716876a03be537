//! Runs part of a test in a child process, since settings and loaded libraries hold for a whole process.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use kernelsmith::Result;
use serde_json::{Value, json};
use tempfile::TempDir;

const ROLE: &str = "STRESS_TEST_ROLE";

/// The running test, which can be started again as a child.
pub struct Parent {
    test: String,
}

/// In a child, runs `body` with the role that it was given, saves the answer and returns nothing.
pub fn parent_of(body: impl FnOnce(&str) -> Result<String>) -> Option<Parent> {
    let Ok(role) = env::var(ROLE) else {
        return Some(Parent { test: std::thread::current().name().unwrap().into() });
    };
    fs::write("answer", body(&role).unwrap()).unwrap();
    None
}

impl Parent {
    pub fn child(&self, role: &str) -> Child {
        self.start(Command::new(env::current_exe().unwrap()), role)
    }

    /// A child that inherits what these shell commands set up.
    pub fn child_after(&self, commands: &str, role: &str) -> Child {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{commands}; exec \"$0\" \"$@\"")]).arg(env::current_exe().unwrap());
        self.start(shell, role)
    }

    fn start(&self, mut command: Command, role: &str) -> Child {
        let folder = TempDir::new().unwrap();
        command.args(["--exact", &self.test]).current_dir(&folder).env(ROLE, role);
        Child { command, folder }.simulator("SUMMARY", "summary")
    }
}

pub struct Child {
    command: Command,
    folder: TempDir,
}

impl Child {
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn simulator(self, option: &str, value: &str) -> Self {
        self.env(&format!("KERNELSMITH_SIM_{option}"), value)
    }

    /// Lets it use [`calls_during`].
    pub fn traced(self) -> Self {
        self.simulator("TRACE", "trace")
    }

    pub fn loader_path(self, folders: &[&Path]) -> Self {
        self.env("LD_LIBRARY_PATH", env::join_paths(folders).unwrap())
    }

    pub fn output(mut self) -> Finished {
        Finished { output: self.command.output().unwrap(), folder: self.folder }
    }

    /// It must pass, and leave nothing behind in the driver.
    #[track_caller]
    pub fn run(self) -> Finished {
        let description = format!("{:?}", self.command);
        let finished = self.output();
        let Output { status, stdout, stderr } = &finished.output;
        let (stdout, stderr) = (String::from_utf8_lossy(stdout), String::from_utf8_lossy(stderr));
        assert!(status.success() && stdout.contains("1 passed"), "{description}: {status}\n{stdout}{stderr}");
        // There is no summary if it never reached the driver.
        for summary in finished.json_lines("summary") {
            let nothing = json!({ "allocations": 0, "bytes": 0, "modules": 0, "streams": 0, "events": 0, "pools": 0 });
            assert_eq!(summary["leaked"], nothing, "{description}");
            assert_eq!(summary["leaked_graphs"], 0, "{description}");
        }
        finished
    }

    #[track_caller]
    pub fn answer(self) -> String {
        self.run().file("answer")
    }
}

pub struct Finished {
    pub output: Output,
    folder: TempDir,
}

impl Finished {
    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    pub fn json_lines(&self, name: &str) -> Vec<Value> {
        self.file(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// In a traced child, the driver calls that some work makes, apart from selecting the context.
pub fn calls_during(work: impl FnOnce() -> Result<()>) -> Result<Vec<String>> {
    let trace = || fs::read_to_string("trace").unwrap();
    let earlier = trace().len();
    work()?;
    Ok(trace()[earlier..].lines().filter(|call| *call != "cuCtxSetCurrent").map(String::from).collect())
}

pub fn simulator_folder() -> PathBuf {
    let path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    env::split_paths(&path).find(|folder| folder.join("libcuda.so").exists()).expect("run under scripts/simulate")
}

pub fn nvrtc_folder(major: u32) -> PathBuf {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/fetch-nvrtc");
    let output = Command::new(script).arg(major.to_string()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}
