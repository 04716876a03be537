//! Random programs give the same values, or the same fault, on every device and in a plain model.
//!
//! `STRESS_SEEDS=FIRST..END` chooses other programs than the usual ones.

mod kernels;
mod model;
mod program;
mod sequences;

use std::ops::Range;

use kernelsmith::{Device, Error, Result};

use crate::kernels::gpu;
use program::Outcome;

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(chosen) = std::env::var("STRESS_SEEDS") else { return usual };
    let (first, end) = chosen.split_once("..").expect("a range");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Runs a program on one device, and holds it to the host reference and the model.
fn checked(device: &Device, seed: u64) -> Result<Vec<i32>> {
    let Outcome { found, reference, model } = program::run(device, seed);
    assert_eq!(found, reference, "seed {seed} on {device}, against the reference");
    match &found {
        Ok(values) => assert_eq!(Some(values), model.values().as_ref(), "seed {seed} on {device}"),
        Err(Error::Fault(fault)) => {
            assert!(model.allows(fault), "seed {seed} on {device}: {fault}; {:?}", model.faults)
        }
        Err(error) => panic!("seed {seed} on {device}: {error}"),
    }
    found
}

fn assert_both_kinds(outcomes: impl Iterator<Item = Result<Vec<i32>>>) {
    let (good, failed): (Vec<_>, Vec<_>) = outcomes.partition(Result::is_ok);
    assert!(good.len().min(failed.len()) * 4 >= good.len().max(failed.len()), "{} and {}", good.len(), failed.len());
}

#[test]
fn the_cpu_agrees_with_the_model() {
    assert_both_kinds(seeds(0..150).map(|seed| checked(&Device::cpu(), seed)));
}

/// Nearly every pass is a new module, so compiling sets the pace here.
#[test]
fn a_gpu_agrees_with_the_model_and_the_cpu() {
    let device = gpu();
    assert_both_kinds(seeds(0..22).map(|seed| {
        let found = checked(&device, seed);
        assert_eq!(found, checked(&Device::cpu(), seed), "seed {seed}");
        // Only a program that failed may leave faults that nobody read.
        while let Err(error) = device.synchronize() {
            assert!(found.is_err() && matches!(error, Error::Fault(_)), "seed {seed}: {error}");
        }
        found
    }));
}
