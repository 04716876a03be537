//! Times one benchmark or probe in a child, and reads back what the child printed.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use cudarc::driver::CudaContext;
use kernelsmith::Device;
use kernelsmith_workloads::options::Size;
use kernelsmith_workloads::workload::is_simulated;
use serde_json::json;

use crate::runner::{Job, Outcome, Runner};
use crate::{benchmarks, probes};

/// Runs are queued in batches this long, so that one wait is a small part of each. `peers/gpu.py` does the same.
const BATCH: Duration = Duration::from_millis(10);
const BATCHES: usize = 8;

pub struct Timing {
    pub name: String,
    pub seconds: f64,
    /// Billions of `unit` in a second.
    pub rate: f64,
    pub unit: String,
}

/// The command of a child that times things. The caller adds the names of what to time.
pub fn measuring(runner: &Runner) -> Job {
    runner.own_job("measure").with([runner.scratch.path().join("lock")])
}

impl Timing {
    pub fn all_in(outcome: &Outcome) -> Vec<Self> {
        let read = |record: serde_json::Value| {
            let (name, seconds) = (record["benchmark"].as_str()?.into(), record["seconds"].as_f64()?);
            let rate = record["amount"].as_f64().unwrap_or(f64::NAN) / seconds / 1e9;
            Some(Self { name, seconds, rate, unit: record["unit"].as_str().unwrap_or_default().into() })
        };
        outcome.records().into_iter().filter_map(read).collect()
    }

    /// If the child fails, this reports that and returns `None`.
    pub fn of(runner: &mut Runner, job: &str, limit: Duration) -> Result<Option<Self>> {
        let outcome = runner.run(measuring(runner).with([job]), limit)?;
        Ok(runner.passed(job, &outcome).then(|| Self::all_in(&outcome).pop()).flatten())
    }
}

/// Children that run side by side prepare and check together, and each is timed alone.
struct Bench {
    device: Device,
    /// Dropped after the device, whose closing would disturb another's timing.
    turn: File,
}

impl Bench {
    fn open(lock: &Path) -> Result<Self> {
        let turn = File::create(lock)?;
        turn.lock_shared()?;
        Ok(Self { device: Device::cuda(0)?, turn })
    }

    fn alone<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.turn.unlock()?;
        self.turn.lock()?;
        let outcome = work();
        self.turn.unlock()?;
        self.turn.lock_shared()?;
        outcome
    }

    /// The mean of the best batch, after a run that compiles.
    fn best_time(&self, mut run: impl FnMut() -> Result<()>, wait: impl Fn() -> Result<()>) -> Result<Duration> {
        let mut mean_of = |runs: u32| {
            let start = Instant::now();
            (0..runs).try_for_each(|_| run())?;
            wait().map(|()| start.elapsed() / runs)
        };
        mean_of(1)?;
        let batches = if is_simulated(&self.device) { 1 } else { BATCHES };
        self.alone(|| {
            let once = mean_of(1)?;
            let runs = BATCH.div_duration_f64(once).clamp(1.0, 1000.0) as u32;
            (1..batches).try_fold(once, |best, _| Ok(best.min(mean_of(runs)?)))
        })
    }

    /// The driver's own copy within the card. Its bytes count both as read and as written.
    fn time_copy(&self, bytes: usize) -> Result<Measured> {
        let stream = CudaContext::new(0)?.default_stream();
        let (from, mut to) = (stream.clone_htod(&pattern(bytes))?, stream.alloc_zeros::<u8>(bytes)?);
        let time = self.best_time(|| Ok(stream.memcpy_dtod(&from, &mut to)?), || Ok(stream.synchronize()?))?;
        Ok((time, (2 * bytes, "GB")))
    }

    fn time_transfer(&self, bytes: usize, is_upload: bool) -> Result<Measured> {
        let mut data = pattern(bytes);
        let mut array = self.device.array([bytes], &data)?;
        let run = || {
            if is_upload {
                array = self.device.array([bytes], &data)?;
            } else {
                data = array.to_vec()?;
            }
            Ok(())
        };
        let time = self.best_time(run, || Ok(self.device.synchronize()?))?;
        ensure!(array.to_vec()? == pattern(bytes) && data == pattern(bytes), "the bytes changed on the way");
        Ok((time, (bytes, "GB")))
    }

    fn time_workload(&self, name: &str, size: Size) -> Result<Measured> {
        let mut known = benchmarks::all().into_iter().chain(probes::ALL.iter().map(|probe| (probe.name, probe.make)));
        let (_, make) = known.find(|(known, _)| *known == name).with_context(|| format!("no benchmark {name:?}"))?;
        let mut workload = make(&self.device, size)?;
        let time = self.best_time(|| workload.run(), || Ok(self.device.synchronize()?))?;
        workload.check().with_context(|| format!("the result of {name} is wrong"))?;
        Ok((time, workload.work()))
    }
}

/// The time of one run, with how much work that run does and the unit of that work.
type Measured = (Duration, (usize, &'static str));

fn pattern(bytes: usize) -> Vec<u8> {
    let mut pattern = Vec::from_iter(0..251).repeat(bytes.div_ceil(251));
    pattern.truncate(bytes);
    pattern
}

/// A job is a name, and perhaps a colon and how many times its full size to use.
fn print_one(bench: &Bench, job: &str, is_small: bool) -> Result<()> {
    let (name, times) = job.split_once(':').unwrap_or((job, "1"));
    let size = if is_small { Size::Small } else { Size::Full(times.parse()?) };
    let (time, (amount, unit)) = match name {
        "copy" => bench.time_copy(size.pick(1 << 20, 1 << 30))?,
        "upload" | "download" => bench.time_transfer(size.pick(20 << 20, 256 << 20), name == "upload")?,
        _ => bench.time_workload(name, size)?,
    };
    println!("{}", json!({ "benchmark": name, "seconds": time.as_secs_f64(), "amount": amount, "unit": unit }));
    Ok(())
}

/// In a child. A job that fails prints no time, and the others still run.
pub fn print(jobs: &[String], is_small: bool, lock: &Path) -> Result<()> {
    let (bench, mut failed) = (Bench::open(lock)?, Vec::new());
    for job in jobs {
        if let Err(error) = print_one(&bench, job, is_small) {
            eprintln!("{job}: {error:#}");
            failed.push(job.as_str());
        }
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(())
}
