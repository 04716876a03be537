//! Runs the `masks` workload on files, or times it on random data.
//!
//! Its kernels are in `workloads/src/masks.rs`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use kernelsmith::prelude::*;
use kernelsmith_examples::npy;
use kernelsmith_workloads::masks::{Lookups, Masks, Storage, Table};
use kernelsmith_workloads::options::Common;
use kernelsmith_workloads::workload::demonstrate;

/// Gives out[r] = masks[positions[r]]. With no files, times that on random data.
#[derive(Parser)]
struct Options {
    /// bool, (B, H, W, H, W)
    #[arg(long, requires = "positions")]
    masks: Option<PathBuf>,
    /// i64, (k, 3)
    #[arg(long, requires = "output")]
    positions: Option<PathBuf>,
    #[arg(long, requires = "masks")]
    output: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "dense")]
    storage: Storage,
    #[command(flatten)]
    common: Common,
}

fn main() -> Result<()> {
    let Options { masks, positions, output, storage, common } = Options::parse();
    let device = common.device()?;
    let (Some(masks), Some(positions), Some(output)) = (masks, positions, output) else {
        return demonstrate(Lookups::random(&device, common.size(), storage)?, &device);
    };
    let (masks, positions) = (Device::cpu().load_npy::<bool>(masks)?, npy::load(&device, &positions, &["k", "3"])?);
    let given = masks.shape().to_vec();
    ensure!(
        given.len() == 5 && given[1..3] == given[3..],
        "the masks have shape {given:?}, and must be (B, H, W, H, W)"
    );
    ensure!(positions.shape()[1] == 3, "the positions have shape {:?}, and must be (k, 3)", positions.shape());
    let (shape, area, masks) = ([given[0], given[1], given[2]], given[1] * given[2], masks.into_vec()?);
    let table = if let Storage::Dense = storage {
        Table::of(&device, Masks::Dense(device.array_from_vec(given, masks)?), shape)?
    } else {
        Table::new(&device, storage, shape, |mask| {
            (0..).zip(&masks[mask * area..][..area]).filter_map(|(cell, set)| set.then_some(cell))
        })?
    };
    Ok(table.lookup(positions.view())?.run()?.save_npy(output)?)
}
