//! How long the first call of each schedule takes: with an empty cache, and from the cache on disk.
//!
//! `scripts/simulate --sample 1 cargo bench --bench compile_times`, or on a GPU without the simulator.

#[path = "shared/probes.rs"]
#[expect(dead_code, reason = "the kit uses the rest")]
mod probes;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Result, ensure};
use kernelsmith::Device;
use kernelsmith_workloads::options::Size;
use kernelsmith_workloads::workload::{Make, print_device};

const ROUNDS: usize = 5;
/// Set in the child, whose cache is this program's to empty.
const OWN_CACHE: &str = "COMPILE_TIMES_CACHE";

/// A call only queues its launches, so this leaves out the kernel's own time.
fn first_call(make: Make, compiles: u64) -> Result<Duration> {
    let device = Device::cuda(0)?;
    let mut workload = make(&device, Size::Full(1))?;
    device.synchronize()?;
    let (before, start) = (device.statistics(), Instant::now());
    workload.run()?;
    let (time, after) = (start.elapsed(), device.statistics());
    let modules = (after.compiles - before.compiles, after.disk_hits - before.disk_hits);
    ensure!(modules == (compiles, 1 - compiles), "its compiles and loads from disk were {modules:?}");
    Ok(time)
}

fn print_times(cache: &Path) -> Result<()> {
    print_device(&Device::cuda(0)?);
    println!("| kernel | schedule | cold, ms | from disk, ms |\n|---|---|---|---|");
    for probe in probes::ALL {
        let [mut cold, mut warm] = [Duration::MAX; 2];
        for _ in 0..ROUNDS {
            cold = cold.min(first_call(probe.make, 1)?);
            warm = warm.min(first_call(probe.make, 0)?);
            fs::remove_dir_all(cache)?;
        }
        let [cold, warm] = [cold, warm].map(|time| time.as_secs_f64() * 1e3);
        println!("| {} | {} | {cold:.0} | {warm:.1} |", probe.name, probe.schedule);
    }
    Ok(())
}

fn main() -> Result<()> {
    if let Some(cache) = env::var_os(OWN_CACHE) {
        return print_times(cache.as_ref());
    }
    let folder = tempfile::tempdir()?;
    let variables = [OWN_CACHE, "KERNELSMITH_CACHE_DIR"].map(|name| (name, folder.path().join("cache")));
    ensure!(Command::new(env::current_exe()?).envs(variables).status()?.success(), "the measurement failed");
    Ok(())
}
