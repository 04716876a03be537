//! Runs the `replay` workload on files, or times it on random data.
//!
//! Its kernels are in `workloads/src/replay.rs`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Parser;
use kernelsmith::prelude::*;
use kernelsmith_examples::npy;
use kernelsmith_workloads::options::Common;
use kernelsmith_workloads::replay::{Replay, Transitions, batch};
use kernelsmith_workloads::workload::demonstrate;

/// Copies chosen rows out of a replay buffer. With no files, times that on random data.
#[derive(Parser)]
struct Options {
    /// A .npz of obs and next_obs (u8, n×c×h×w), action (f32, n×a), reward (f32, n) and done (bool, n)
    #[arg(long, requires = "indices")]
    storage: Option<PathBuf>,
    /// The rows to take (i64)
    #[arg(long, requires = "output")]
    indices: Option<PathBuf>,
    #[arg(long, requires = "storage")]
    output: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let device = options.common.device()?;
    let (Some(storage), Some(indices), Some(output)) = (options.storage, options.indices, options.output) else {
        return demonstrate(Replay::random(&device, options.common.size())?, &device);
    };
    let (storage, indices) = (load(&device, &storage)?, npy::load(&device, &indices, &["k"])?);
    let (obs, action, reward, next_obs, done) = batch(&storage, indices.view()).run()?;
    device.synchronize()?;
    npy::write_with(&output, |file| {
        let mut archive = zip::ZipWriter::new(file);
        npy::add_to_archive(&mut archive, "obs", obs)?;
        npy::add_to_archive(&mut archive, "action", action)?;
        npy::add_to_archive(&mut archive, "reward", reward)?;
        npy::add_to_archive(&mut archive, "next_obs", next_obs)?;
        npy::add_to_archive(&mut archive, "done", done)?;
        Ok(archive.finish().map(drop)?)
    })
}

fn load(device: &Device, path: &Path) -> Result<Transitions> {
    let (mut archive, frames) = (npy::Archive::open(path)?, ["n", "c", "h", "w"]);
    let (obs, next_obs) = (archive.load(device, "obs", &frames)?, archive.load(device, "next_obs", &frames)?);
    let action = archive.load(device, "action", &["n", "a"])?;
    let (reward, done) = (archive.load(device, "reward", &["n"])?, archive.load(device, "done", &["n"])?);
    let expected = obs.shape();
    ensure!(next_obs.shape() == expected, "`next_obs` has shape {:?}, and `obs` {expected:?}", next_obs.shape());
    for (name, shape) in [("action", action.shape()), ("reward", reward.shape()), ("done", done.shape())] {
        ensure!(
            shape[0] == expected[0],
            "`{name}` has shape {shape:?}, and must have the {} rows of `obs`",
            expected[0]
        );
    }
    Ok((obs, action, reward, next_obs, done))
}
