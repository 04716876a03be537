//! A ripple tank. A paddle sends waves through two slits and over a shoal, where they slow and bend, to a receiver.
//!
//! Lengths are in metres and times in seconds.

#[path = "wave_tank/picture.rs"]
mod picture;
#[path = "wave_tank/scheme.rs"]
mod scheme;

use std::f32::consts::{SQRT_2, TAU};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use indicatif::ProgressIterator;
use kernelsmith::math;
use kernelsmith::prelude::*;
use kernelsmith_examples::npy;
use kernelsmith_workloads::options::{Common, Size};
use kernelsmith_workloads::workload::print_device;
use scheme::{Medium, State, advance};

const LENGTH: f32 = 1.12;
const BREADTH: f32 = 0.70;
/// The strip along each edge that absorbs waves.
const BEACH: f32 = 0.08;
const PADDLE: f32 = 0.09;
const WALL: f32 = 0.20;
const RECEIVER: f32 = 1.0;
const DEEP_SPEED: f32 = 0.3;
const SHALLOW_SPEED: f32 = 0.2;
/// The progress bar moves after this many steps.
const STEPS_PER_TICK: usize = 1000;

#[derive(Clone, Copy, Element)]
struct Tank {
    cell: f32,
    time_step: f32,
    wavelength: f32,
}

/// 1 over the shoal, and 0 in deep water.
#[helper]
fn shallowness(x: f32, y: f32) -> f32 {
    let (across, down) = (x - 0.66, y - 0.47);
    0.5 + 0.5 * math::tanh((0.10 - (across * across + down * down).sqrt()) / 0.008)
}

/// A cell of the [`Medium`].
#[elementwise]
fn build(row: usize, column: usize, tank: Tank) -> (f32, f32, f32) {
    let (x, y) = ((column as f32 + 0.5) * tank.cell, (row as f32 + 0.5) * tank.cell);
    let in_slit = ((y - BREADTH / 2.0).abs() - 2.0 * tank.wavelength).abs() < 0.35 * tank.wavelength;
    let in_wall = (x - WALL).abs() < tank.cell.max(0.004) && !in_slit;
    let speed = if in_wall { 0.0 } else { DEEP_SPEED + (SHALLOW_SPEED - DEEP_SPEED) * shallowness(x, y) };
    let courant = speed * tank.time_step / tank.cell;

    // Damping grows smoothly, since a sudden change would itself reflect. Under 1% comes back from the far edge.
    let ashore = (1.0 - x.min(LENGTH - x).min(y).min(BREADTH - y) / BEACH).max(0.0);
    let damping = 7.5 * DEEP_SPEED / BEACH * ashore * ashore * tank.time_step;

    // A force of this amplitude makes waves of height 1.
    let push = 2.0 * courant * courant * math::sin(TAU * tank.cell / tank.wavelength);
    (courant * courant, damping, if column == (PADDLE / tank.cell) as usize { push } else { 0.0 })
}

/// Simulates a ripple tank with a double slit, and checks the result.
#[derive(Parser)]
struct Options {
    /// A PNG of the final waves, with the receiver's trace below them
    #[arg(long)]
    output: Option<PathBuf>,
    /// A .npy file of the height at the receiver before each step
    #[arg(long)]
    trace: Option<PathBuf>,
    /// How long the paddle runs
    #[arg(long, default_value_t = 4.5, allow_negative_numbers = true)]
    seconds: f32,
    /// In seconds. The default is nine tenths of the longest that is stable
    #[arg(long, allow_negative_numbers = true)]
    time_step: Option<f32>,
    #[command(flatten)]
    common: Common,
}

impl Options {
    fn tank_and_steps(&self) -> Result<(Tank, usize)> {
        let (cell, wavelength) = if let Size::Small = self.common.size() { (0.00875, 0.08) } else { (0.001, 0.024) };
        let limit = cell / (DEEP_SPEED * SQRT_2);
        let time_step = self.time_step.unwrap_or(0.9 * limit);
        ensure!(time_step > 0.0, "--time-step is {time_step}, and must be positive");
        ensure!(
            time_step <= limit,
            "--time-step {time_step} is unstable: the CFL condition allows at most {limit} s, for waves of {DEEP_SPEED} m/s on cells of {cell} m"
        );
        let steps = (self.seconds / time_step).ceil();
        ensure!(
            (1.0..=1e9).contains(&steps),
            "--seconds {} makes {steps} steps, and must make from 1 to 10⁹",
            self.seconds
        );
        Ok((Tank { cell, time_step, wavelength }, steps as usize))
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let ((tank, steps), device) = (options.tank_and_steps()?, options.common.device()?);
    print_device(&device);
    let cells = |length: f32| (length / tank.cell).round() as usize;
    let (shape, receiver) = ([cells(BREADTH), cells(LENGTH)], [cells(BREADTH / 2.0), cells(RECEIVER)]);
    let (stiffness, damping, push) = build::on(device.positions(shape, 0), device.positions(shape, 1), tank).run()?;
    let medium = Medium { stiffness, damping, push };
    let periods_per_step = f64::from(DEEP_SPEED / tank.wavelength * tank.time_step);

    let (mut state, mut readings): (State, _) = ((device.zeros(shape)?, device.zeros(shape)?), Vec::new());
    let ((), time) = device.time(|| {
        for start in (0..steps).step_by(STEPS_PER_TICK).progress() {
            let stretch = start..steps.min(start + STEPS_PER_TICK);
            let (next, trace) = advance(&state, &medium, stretch, periods_per_step, receiver).run()?;
            readings.extend(trace.to_vec()?);
            state = next;
        }
        anyhow::Ok(())
    })?;
    let rate = steps as f64 * state.0.len() as f64 / time.as_secs_f64() / 1e9;
    println!("time: {:.3} ms for {steps} steps of {shape:?}\nrate: {rate:.2} Gcell/s", time.as_secs_f64() * 1e3);

    let further = advance(&state, &medium, steps.saturating_sub(4)..steps, periods_per_step, receiver);
    further.check().map_err(Into::into).and_then(|()| check_arrival(&readings, tank)).context("the result is wrong")?;
    println!(
        "check: four more steps are equal to the host reference, and the receiver's trace keeps to the wave speed"
    );

    if let Some(path) = &options.output {
        let scene = picture::Scene {
            shape,
            heights: &state.0.to_vec()?,
            stiffness: &medium.stiffness.to_vec()?,
            margin: cells(BEACH),
            receiver,
            trace: &readings,
        };
        npy::write_with(path, |file| scene.write_png(file))?;
    }
    Ok(options.trace.map_or(Ok(()), |path| Device::cpu().array_from_vec([steps], readings)?.save_npy(path))?)
}

/// The receiver must be still until a wave can reach it, and must have moved a few periods later.
fn check_arrival(trace: &[f32], tank: Tank) -> Result<()> {
    ensure!(trace.iter().all(|height| height.abs() < 10.0), "the waves grew without bound");
    let steps_for = |distance: f32| (distance / DEEP_SPEED / tank.time_step) as usize;
    let (earliest, latest) =
        (steps_for(RECEIVER - PADDLE - tank.wavelength), steps_for(RECEIVER - PADDLE + 4.0 * tank.wavelength));
    match trace.iter().position(|height| height.abs() > 0.01) {
        Some(step) => {
            ensure!((earliest..latest).contains(&step), "waves arrived at step {step}, not in {earliest}..{latest}")
        }
        None => ensure!(trace.len() < latest, "no wave had arrived by step {latest}"),
    }
    Ok(())
}
