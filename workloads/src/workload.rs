//! Times and checks a workload.

use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kernelsmith::prelude::*;

use crate::options::Size;

/// A job with resident inputs and reused outputs.
pub trait Workload {
    fn run(&mut self) -> Result<()>;
    /// Compares what the last run gave with the host reference.
    fn check(&mut self) -> Result<()>;
    /// How much work one run does, and the name of the unit for a billion of that.
    fn work(&self) -> (usize, &'static str);
    fn cuda_source(&self) -> Result<String>;
}

/// Sets a workload up on random data.
pub type Make = fn(&Device, Size) -> Result<Box<dyn Workload>>;

pub struct Measurement {
    pub time: Duration,
    pub rate: String,
}

/// The best time of the runs that fit the budget, after one that compiles. Each includes the wait for the device.
pub fn measure(workload: &mut dyn Workload, device: &Device, budget: Duration) -> Result<Measurement> {
    let mut timed = || device.time(|| workload.run()).map(|((), time)| time);
    let mut time = timed()?;
    // The ranks of a cluster are all given the same times, and so they stop together. Their own clocks would differ.
    let (mut spent, mut runs) = (Duration::ZERO, 0);
    while !is_simulated(device) && (runs < 3 || spent < budget) {
        let last = timed()?;
        (time, spent, runs) = (time.min(last), spent + last, runs + 1);
    }
    workload.check().context("the result is wrong")?;
    let (amount, unit) = workload.work();
    Ok(Measurement { time, rate: format!("{:.2} {unit}/s", amount as f64 / time.as_secs_f64() / 1e9) })
}

pub fn is_simulated(device: &Device) -> bool {
    device.to_string().contains("simulated")
}

pub fn print_device(device: &Device) {
    println!("device: {device}");
    if let Some(reason) = device.why_no_gpu() {
        println!("no GPU: {reason}");
    }
    if is_simulated(device) {
        println!("The simulator interprets each kernel, so these times say nothing about a GPU.");
    }
}

/// What an example does when it is given no files.
pub fn demonstrate(mut workload: impl Workload, device: &Device) -> Result<()> {
    if device.rank() == 0 {
        print_device(device);
    }
    let Measurement { time, rate } = measure(&mut workload, device, Duration::from_secs(1))?;
    if device.rank() == 0 {
        println!("time: {:.3} ms\nrate: {rate}\ncheck: equal to the host reference", time.as_secs_f64() * 1e3);
    }
    Ok(())
}

/// Compares a few rows at a time, so that a check takes little memory.
pub fn expect_equal<T: Element + PartialEq + Debug>(found: ArrayView<T>, expected: &Array<T>) -> Result<()> {
    ensure!(
        found.shape() == expected.shape(),
        "the shape is {:?}, and should be {:?}",
        found.shape(),
        expected.shape()
    );
    let height = found.shape()[0];
    let rows = ((1 << 16) * height / found.len().max(1)).max(1);
    for top in (0..height).step_by(rows) {
        let range = top..height.min(top + rows);
        let (found, expected) =
            (found.slice_axis(0, range.clone())?.to_vec()?, expected.slice_axis(0, range)?.to_vec()?);
        if let Some(index) = (0..found.len()).find(|index| found[*index] != expected[*index]) {
            bail!("element {index} from row {top} is {:?}, and should be {:?}", found[index], expected[index]);
        }
    }
    Ok(())
}
