//! Runs a job's peers, which are in `peers/suite.py`.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::harness::{Bench, Timing};

/// The peers have checked their checksums against each other, and these are the fastest of them.
#[derive(Deserialize, Serialize)]
pub struct Peer {
    /// This one took the least wall time.
    pub peer: String,
    /// This one took the least CPU time.
    pub cpu_peer: String,
    #[serde(flatten)]
    pub timing: Timing,
    pub checksum: f64,
    tolerance: f64,
}

impl Peer {
    pub fn measure(job: &str, bench: &Bench) -> Result<Self> {
        let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/python"))
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .args(["benches/peers/requirements.txt", "benches/peers/suite.py", job])
            .args(bench.small.then_some("--small"))
            .args(bench.once.then_some("--once"))
            .stderr(Stdio::inherit())
            .output()
            .context("cannot start scripts/python")?;
        ensure!(output.status.success(), "the peers of {job} failed, with {}", output.status);
        serde_json::from_slice(&output.stdout).with_context(|| format!("cannot read the report of {job}'s peers"))
    }

    pub fn agrees_with(&self, checksum: f64) -> bool {
        (checksum - self.checksum).abs() <= self.tolerance * self.checksum.abs()
    }
}
