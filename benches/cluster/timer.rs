//! What one side of the comparison measures of a job.

use std::time::Duration;

use anyhow::{Context, Result};
use kernelsmith::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Figures {
    pub seconds: f64,
    pub peak_bytes: u64,
    /// The bytes of the arrays that the caller holds, on this rank. It is 0 for a job with no goal for its memory.
    pub share_bytes: usize,
    pub messages: u64,
    pub message_bytes: u64,
    pub checksum: u64,
}

#[reduction(identity = 0)]
fn wrapping_total(a: u64, b: u64) -> u64 {
    a.wrapping_add(b)
}

/// Counts the messages of one run, and takes the best time of three more. `result` is what the last run gave.
pub fn measure<T>(device: &Device, mut work: impl FnMut() -> kernelsmith::Result<T>) -> Result<(T, Figures)> {
    let before = device.statistics();
    let mut result = work()?;
    let (after, mut best) = (device.statistics(), Duration::MAX);
    for _ in 0..3 {
        drop(result);
        let time;
        (result, time) = device.time(&mut work)?;
        best = best.min(time);
    }
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).context("no peak")?;
    let figures = Figures {
        seconds: best.as_secs_f64(),
        peak_bytes: 1024 * peak.trim().parse::<u64>()?,
        messages: after.messages - before.messages,
        message_bytes: after.message_bytes - before.message_bytes,
        ..Figures::default()
    };
    Ok((result, figures))
}

impl Figures {
    /// Adds the bits of a result to the checksum.
    pub fn giving(self, result: impl Operand<f32>) -> Result<Self> {
        let sum = wrapping_total::on(kernelsmith::map!(result, |x| x.to_bits() as u64)).value()?;
        Ok(Self { checksum: self.checksum.wrapping_add(sum), ..self })
    }
}
