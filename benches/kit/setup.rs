//! Finds an NVRTC that works with the card, and says what the run is on.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use cudarc::driver::CudaContext;
use kernelsmith::{Device, Error};
use kernelsmith_workloads::random;
use kernelsmith_workloads::workload::is_simulated;
use serde_json::{Value, json};

use crate::runner::{Job, Outcome, Runner};

const LIMIT: Duration = Duration::from_secs(30);

/// The folders of NVIDIA's wheels, which PyTorch, JAX and CuPy bring, and of toolkits that the runtime does not look in.
const LIST_NVRTC_FOLDERS: &str = r#"
{
    python3 -c 'import sys; print(*(f"{path}/nvidia" for path in sys.path), sep="\n")'
    nvcc=$(command -v nvcc) && dirname "$(dirname "$(readlink -f "$nvcc")")"
    ls -dr /usr/local/cuda-*
} 2>/dev/null | while read -r root; do
    find "$root/" -maxdepth 4 -name 'libnvrtc.so.1[23]' -printf '%h\n' 2>/dev/null
done
"#;

pub struct Card {
    /// Such as 90.
    pub architecture: i32,
    pub is_simulated: bool,
    /// Whether the card is simulated or the data is small, so that no time means anything.
    pub is_rehearsal: bool,
    /// The goals are set for an H100, and hold for no other card.
    pub has_goals: bool,
    /// Names the card and the version of the kit.
    pub description: String,
}

/// In a child: checks one kernel, and prints what it ran on, even if the check fails.
pub fn describe() -> Result<()> {
    let device = Device::cuda(0)?;
    let checked = match random::unit::on::<f32>(device.positions([1000], 0), 1).check() {
        Err(error) if !matches!(error, Error::Mismatch { .. }) && blames_nvrtc(&error.to_string()) => {
            return Err(error.into());
        }
        checked => checked,
    };
    let (major, minor) = CudaContext::new(0)?.compute_capability()?;
    let libraries = std::fs::read_to_string("/proc/self/maps")?;
    let nvrtc =
        libraries.lines().filter_map(|line| Some(&line[line.find('/')?..])).find(|path| path.contains("/libnvrtc.so"));
    let description = json!({
        "name": device.to_string(),
        "architecture": 10 * major + minor,
        "simulated": is_simulated(&device),
        "from_ptx": device.statistics().ptx_loads > 0,
        "nvrtc": nvrtc,
    });
    println!("{description}");
    Ok(checked?)
}

fn blames_nvrtc(message: &str) -> bool {
    message.contains("NVRTC")
}

/// A wrong result is reported and the run goes on, because the steps that follow are what can explain it.
fn description_in(outcome: &Outcome, runner: &mut Runner) -> Option<Value> {
    let description = outcome.records().pop()?;
    runner.passed("the first kernel", outcome);
    Some(description)
}

fn describe_with_any_nvrtc(runner: &mut Runner) -> Result<Value> {
    let mut outcome = runner.run(runner.own_job("describe"), LIMIT)?;
    if let Some(description) = description_in(&outcome, runner) {
        return Ok(description);
    }
    let problem = outcome.problem.as_deref().unwrap_or("It described no card");
    let mut refusals = format!("{problem}: {}", outcome.output);
    if !blames_nvrtc(&outcome.output) {
        bail!(refusals);
    }
    let folders = runner.run(Job::new("sh").with(["-c", LIST_NVRTC_FOLDERS]), LIMIT)?.output;
    for folder in folders.lines() {
        runner.nvrtc_folder = Some(PathBuf::from(folder));
        outcome = runner.run(runner.own_job("describe"), LIMIT)?;
        match description_in(&outcome, runner) {
            Some(description) => return Ok(description),
            None => refusals += &format!("\nWith {folder}: {}", outcome.output),
        }
    }
    bail!(
        "There is no usable NVRTC in a CUDA toolkit or among the packages of `python3`, and the kit holds none.\n\n{refusals}"
    )
}

pub fn open_card(runner: &mut Runner) -> Result<Card> {
    let version = std::fs::read_to_string(runner.folder.join("version")).unwrap_or_else(|_| "unknown".into());
    runner.say(format!("- Kernelsmith: {}", version.trim()));
    let query = ["--query-gpu=name,driver_version,memory.total,power.limit,clocks.max.sm", "--format=csv,noheader"];
    let listing = runner.run(Job::new("nvidia-smi").with(query), LIMIT)?;
    runner
        .say(format!("- nvidia-smi: {}", if listing.problem.is_none() { listing.output.trim() } else { "no answer" }));

    let description = describe_with_any_nvrtc(runner)?;
    let text = |field: &str| description[field].as_str().unwrap_or("unknown");
    let architecture = description["architecture"].as_i64().context("it gave no architecture")? as i32;
    runner.say(format!("- Device: {}, sm_{architecture}\n- NVRTC: {}", text("name"), text("nvrtc")));
    runner.say(if description["from_ptx"] == true {
        "- Kernels: **from the PTX fallback**, since this driver takes no CUBIN from this NVRTC"
    } else {
        "- Kernels: from the CUBIN"
    });
    let is_simulated = description["simulated"] == true;
    let is_rehearsal = is_simulated || runner.is_small;
    let has_goals = !is_rehearsal && text("name").contains("H100");
    if is_rehearsal {
        runner.say("\n**This is a rehearsal. Its times say nothing about a GPU, and no goal is judged.**");
    } else if !has_goals {
        runner.say("\nThe goals are set for an H100, so none is judged on this card.");
    }
    // A card that no process holds can take seconds to start again for each child.
    cudarc::driver::result::init()?;
    let description = format!("{} with Kernelsmith {}", text("name"), version.trim());
    Ok(Card { architecture, is_simulated, is_rehearsal, has_goals, description })
}
