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

/// Times a first call, and counts the modules that it loads. A call only queues its launches, so the time
/// leaves out that of the kernels.
fn first_call(make: Make, is_cold: bool) -> Result<(Duration, u64)> {
    let device = Device::cuda(0)?;
    let mut workload = make(&device, Size::Full(1))?;
    device.synchronize()?;
    let (before, start) = (device.statistics(), Instant::now());
    workload.run()?;
    let (time, after) = (start.elapsed(), device.statistics());
    let (compiles, disk_hits) = (after.compiles - before.compiles, after.disk_hits - before.disk_hits);
    ensure!(
        (compiles > 0, disk_hits > 0) == (is_cold, !is_cold),
        "it compiled {compiles}, and read {disk_hits} from disk"
    );
    Ok((time, compiles + disk_hits))
}

fn print_times(cache: &Path) -> Result<()> {
    print_device(&Device::cuda(0)?);
    println!("| kernel | schedule | modules | cold, ms | from disk, ms |\n|---|---|---|---|---|");
    for probe in probes::ALL {
        let [mut cold, mut warm] = [(Duration::MAX, 0); 2];
        for _ in 0..ROUNDS {
            cold = cold.min(first_call(probe.make, true)?);
            warm = warm.min(first_call(probe.make, false)?);
            fs::remove_dir_all(cache)?;
        }
        let modules = cold.1;
        let [cold, warm] = [cold, warm].map(|(time, _)| time.as_secs_f64() * 1e3);
        println!("| {} | {} | {modules} | {cold:.0} | {warm:.1} |", probe.name, probe.schedule);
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
