//! The data side of training an agent: insert, sample by priority, scale the frames, and update the priorities.
//! Nothing comes to the host inside the loop. A log on the device is checked afterwards.

use anyhow::{Result, ensure};
use clap::Parser;
use indicatif::ProgressIterator;
use kernelsmith::prelude::*;
use kernelsmith_kernels::random::{self, Key};
use kernelsmith_kernels::reduce::{Over, Reduce};
use kernelsmith_kernels::replay::PrioritizedReplayBuffer;
use kernelsmith_workloads::options::Common;
use kernelsmith_workloads::workload::print_device;

const ALPHA: f64 = 0.6;
const BETA: f64 = 0.4;
const REWARDS: Key = Key::new(1);
const DRAWS: Key = Key::new(2);
/// Records that arrive at each step, and records that are drawn.
const ARRIVALS: usize = 32;
const BATCH: usize = 256;

/// Stands in for a game: a frame's pixels, and a reward, for each record in turn.
#[elementwise]
fn pixel(step: usize, arrival: usize, place: usize) -> u8 {
    (step * ARRIVALS + arrival + 37 * place) as u8
}

#[elementwise]
fn reward(step: usize, arrival: usize) -> f32 {
    random::uniform(REWARDS, step * ARRIVALS + arrival)
}

#[elementwise]
fn scale(pixel: u8) -> f32 {
    pixel as f32 / 255.0
}

/// Stands in for a network, which takes a frame's brightness for its reward. A small error gets no priority at all.
#[elementwise]
fn error(brightness: f32, pixels: f32, reward: f32) -> f32 {
    let error = 2.0 * (brightness / pixels - reward).abs();
    if error < 0.02 { 0.0 } else { error }
}

/// Runs a training loop on a prioritized replay buffer, and tests the frequencies of its draws.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    common: Common,
}

fn main() -> Result<()> {
    let common = Options::parse().common;
    let (device, size) = (common.device()?, common.size());
    let (capacity, steps, side) = (size.pick(300, 20_000), size.pick(24, 1000), size.pick(3, 84));
    let (frame, pixels) = ([4, side, side], 4 * side * side);
    print_device(&device);

    let mut buffer = PrioritizedReplayBuffer::<(u8, f32)>::new(&device, capacity, &[&frame, &[]], ALPHA)?;
    let mut log = (device.zeros([steps, BATCH])?, device.zeros([steps, BATCH])?, device.zeros([steps, BATCH])?);
    let mut train = |step: usize| -> Result<()> {
        let (arrivals, places) = (device.positions([ARRIVALS, 1], 0), device.positions([pixels], 0));
        let frames = pixel::on(step, arrivals, places).run()?.into_shape([ARRIVALS, 4, side, side])?;
        buffer.insert((&frames, reward::on(step, device.positions([ARRIVALS], 0))))?;

        let batch = buffer.sample(BATCH, BETA, random::split(DRAWS, step))?;
        let (frames, rewards) = &batch.records;
        // The scaling fuses into whatever reads it, so the f32 frames are never stored.
        let brightness = scale::on(frames).sum_over(Over::Axes(&[1, 2, 3]));
        let errors = error::on(brightness, pixels as f32, rewards).run()?;
        buffer.update_priorities(&batch.slots, &errors)?;
        Ok(scatter(step, (&batch.slots, &batch.weights, &errors)).update(&mut log)?)
    };
    // The first step compiles the kernels.
    train(0)?;
    let ((), time) = device.time(|| (1..steps).progress().try_for_each(train))?;
    let seconds = time.as_secs_f64() / (steps - 1) as f64;
    println!("step: {:.3} ms to insert {ARRIVALS} and train on {BATCH} of {capacity} records", seconds * 1e3);
    println!("rate: {:.0} draws a second", BATCH as f64 / seconds);

    let log = Log { slots: log.0.to_vec()?, weights: log.1.to_vec()?, errors: log.2.to_vec()?, capacity, pixels };
    let (fit, control) = (log.chi_square(ALPHA)?, log.chi_square(ALPHA * size.pick(50, 90) as f64 / 100.0)?);
    println!(
        "chi-square: {fit:.1} against the priorities, and {control:.1} against a lower alpha; the limit is {LIMIT}"
    );
    ensure!(fit < LIMIT, "the frequencies do not follow the priorities");
    ensure!(control > LIMIT, "there were too few draws to notice a bias");
    println!("check: passed, for the frequencies, the weights and the records");
    Ok(())
}

/// Chi-square with 15 degrees of freedom is over this once in a million times.
const LIMIT: f64 = 56.5;

/// Every draw, in order.
struct Log {
    slots: Vec<usize>,
    weights: Vec<f32>,
    errors: Vec<f32>,
    capacity: usize,
    pixels: usize,
}

impl Log {
    /// Follows the run on the host, and checks each draw. Gives Pearson's statistic for the draws in 16 classes,
    /// four of place by four of priority, against what this `alpha` would lead to.
    fn chi_square(&self, alpha: f64) -> Result<f64> {
        let (mut priorities, mut greatest) = (vec![0f32; self.capacity], 1f32);
        let (mut ids, mut masses) = (vec![0; self.capacity], vec![0.0; self.capacity]);
        let (mut observed, mut expected) = ([0.0; 16], [0.0; 16]);
        let class = |slot: usize, priority: f32| 4 * slot / self.capacity * 4 + ((4.0 * priority) as usize).min(3);
        for step in (0..self.slots.len() / BATCH).progress() {
            for id in step * ARRIVALS..(step + 1) * ARRIVALS {
                let slot = id % self.capacity;
                (ids[slot], priorities[slot], masses[slot]) = (id, greatest, f64::from(greatest).powf(alpha));
            }
            let all: f64 = masses.iter().sum();
            for (slot, mass) in masses.iter().enumerate() {
                expected[class(slot, priorities[slot])] += BATCH as f64 * mass / all;
            }
            let least = priorities.iter().copied().filter(|priority| *priority > 0.0).fold(f32::MAX, f32::min);
            let draws = step * BATCH..(step + 1) * BATCH;
            for draw in draws.clone() {
                let slot = self.slots[draw];
                ensure!(priorities[slot] > 0.0, "step {step} drew slot {slot}, which has no priority");
                let weight = f64::from(least / priorities[slot]).powf(ALPHA * BETA);
                ensure!(
                    (f64::from(self.weights[draw]) / weight - 1.0).abs() < 1e-5,
                    "draw {draw} has the wrong weight"
                );
                observed[class(slot, priorities[slot])] += 1.0;
            }
            self.check_record(draws.start, ids[self.slots[draws.start]])?;
            for (&slot, &error) in self.slots[draws.clone()].iter().zip(&self.errors[draws]) {
                (priorities[slot], masses[slot]) = (error, f64::from(error).powf(alpha));
                greatest = greatest.max(error);
            }
        }
        Ok(observed.iter().zip(expected).map(|(observed, expected)| (observed - expected).powi(2) / expected).sum())
    }

    /// A draw's error shows whether its frame and reward were those of the record in its slot.
    fn check_record(&self, draw: usize, id: usize) -> Result<()> {
        let brightness: f64 = (0..self.pixels).map(|place| f64::from(scale(pixel(0, id, place)))).sum();
        let expected = error(brightness as f32, self.pixels as f32, reward(0, id));
        ensure!((self.errors[draw] - expected).abs() < 1e-5, "draw {draw} has the wrong record");
        Ok(())
    }
}
