//! Runs child processes against the clock, and writes the report.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;

use crate::evidence::{Evidence, Exhibit};

/// How much of a failure's output the report quotes. The archive holds all of it.
const TAIL_LINES: usize = 80;
/// The exit status of `timeout` when the time has run out. If it has to kill its child, it dies too, and has no
/// exit status.
const TIMED_OUT: i32 = 124;

pub struct Runner {
    /// The kit's own folder.
    pub folder: PathBuf,
    pub is_small: bool,
    /// When the present step must end.
    pub deadline: Instant,
    pub failures: Vec<String>,
    pub nvrtc_folder: Option<PathBuf>,
    program: PathBuf,
    pub scratch: TempDir,
    pub evidence: Evidence,
    report: File,
}

pub struct Job {
    arguments: Vec<OsString>,
    tuning: String,
}

impl Job {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self { arguments: vec![program.as_ref().into()], tuning: String::new() }
    }

    pub fn with(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    pub fn tuned(self, overrides: &str) -> Self {
        Self { tuning: overrides.into(), ..self }
    }
}

pub struct Outcome {
    /// Its standard output and its standard error.
    pub output: String,
    pub problem: Option<String>,
    pub time: Duration,
    pub exhibit: Exhibit,
}

impl Outcome {
    pub fn records(&self) -> Vec<Value> {
        self.output.lines().filter_map(|line| serde_json::from_str(line).ok()).filter(Value::is_object).collect()
    }
}

impl Runner {
    /// A resumed run adds to the report of the earlier one.
    pub fn new(report: &Path, evidence: Evidence, is_small: bool, is_resumed: bool, deadline: Instant) -> Result<Self> {
        let program = std::env::current_exe()?;
        Ok(Self {
            folder: program.parent().context("the program is in no folder")?.into(),
            is_small,
            deadline,
            failures: Vec::new(),
            nvrtc_folder: None,
            program,
            scratch: TempDir::new()?,
            evidence,
            report: File::options()
                .create(true)
                .write(true)
                .append(is_resumed)
                .truncate(!is_resumed)
                .open(report)
                .with_context(|| format!("cannot write {}", report.display()))?,
        })
    }

    /// Either copy of the report is enough, so neither's failure ends the run.
    pub fn say(&mut self, text: impl Display) {
        let _ = writeln!(std::io::stdout(), "{text}");
        if let Err(error) = writeln!(self.report, "{text}") {
            eprintln!("cannot write the report: {error}");
        }
    }

    pub fn fail(&mut self, what: impl Display, details: impl Display) {
        self.say(format!("\n**Failed: {what}.** {details}\n"));
        self.failures.push(what.to_string());
    }

    /// Returns whether a child passed, and reports it if it did not.
    pub fn passed(&mut self, what: impl Display, outcome: &Outcome) -> bool {
        if let Some(problem) = &outcome.problem {
            let lines = Vec::from_iter(outcome.output.lines());
            let tail = lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n");
            let quoted = if tail.is_empty() { tail } else { format!("\n\n```text\n{tail}\n```") };
            self.fail(
                what,
                format!("{problem}. The archive has its log and kernels in `{}`.{quoted}", outcome.exhibit.name),
            );
        } else {
            outcome.exhibit.discard_kernels();
        }
        outcome.problem.is_none()
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// For one of this many jobs that are left in the step. Most finish early, so each may take more than an even part.
    pub fn share(&self, jobs_left: usize) -> Duration {
        self.time_left() * 2 / (jobs_left as u32 + 1)
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// One of this program's own subcommands.
    pub fn own_job(&self, subcommand: &str) -> Job {
        Job::new(&self.program).with([subcommand]).with(self.is_small.then_some("--small"))
    }

    pub fn run(&self, job: Job, limit: Duration) -> Result<Outcome> {
        let (limit, start) = (limit.min(self.time_left()), Instant::now());
        let program = Path::new(&job.arguments[0]).file_name().unwrap_or_default().to_string_lossy();
        let command =
            format!("KERNELSMITH_TUNING={:?} {}\n", job.tuning, job.arguments.join(OsStr::new(" ")).display());
        let exhibit = self.evidence.open(&program, &command)?;
        if limit < Duration::from_millis(500) {
            return Ok(Outcome {
                output: String::new(),
                problem: Some("No time was left to start it".into()),
                time: Duration::ZERO,
                exhibit,
            });
        }
        // A pipe would be held open by any grandchild that outlived the limit.
        let log = File::create(exhibit.log())?;
        let status = Command::new("timeout")
            .args(["--kill-after=2", &format!("{:.1}", limit.as_secs_f64())])
            .args(job.arguments)
            .envs([("KERNELSMITH_DEVICE", "cuda"), ("KERNELSMITH_TUNING", &job.tuning), ("RUST_BACKTRACE", "0")])
            .env("KERNELSMITH_CACHE_DIR", self.scratch.path().join("cache"))
            .env("KERNELSMITH_DUMP_DIR", exhibit.kernels())
            .envs(self.nvrtc_folder.iter().map(|folder| ("KERNELSMITH_NVRTC_DIR", folder)))
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .status()
            .context("cannot start `timeout`, which is part of coreutils")?;
        let problem = match status.code() {
            Some(0) => None,
            Some(TIMED_OUT) | None if start.elapsed() >= limit.mul_f64(0.9) => {
                Some(format!("It was stopped after {limit:.0?}"))
            }
            _ => Some(format!("It ended with {status}")),
        };
        let output = String::from_utf8_lossy(&fs::read(exhibit.log())?).into();
        Ok(Outcome { output, problem, time: start.elapsed(), exhibit })
    }
}
