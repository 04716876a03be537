//! Runs a launch: one block at a time, and within a block one warp at a time until it must wait.

mod access;
mod barriers;
mod collectives;
mod console;
mod execute;
mod races;
mod refusals;
mod transfers;
mod warp;

use std::sync::Arc;

use fastrand::Rng;
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::counts::Counts;
use crate::error::{Error, Result, Status};
use crate::lanes::WARP_SIZE;
use crate::memory::address::{shared_address, to_generic};
use crate::memory::{Buffer, Heap};
use crate::program::{Extent, Kernel, Preset, quote_line};
use crate::ptx::Space;
use crate::settings::{Allowed, SETTINGS};
use races::RaceDetector;
use warp::Warp;

pub struct Launch {
    pub kernel: Arc<Kernel>,
    pub device: u32,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: usize,
    pub parameters: Vec<u8>,
}

/// What one thread did wrong.
struct Fault {
    thread: usize,
    line: u32,
    error: Error,
}

type Outcome<T = ()> = Result<T, Box<Fault>>;

struct Machine<'a> {
    launch: &'a Launch,
    kernel: &'a Kernel,
    heap: &'a mut Heap,
    shared: Vec<Buffer>,
    races: RaceDetector,
    counts: Counts,
    counts_traffic: bool,
    allowed: Allowed,
    random: Rng,
    /// Warp-level steps that the current block may still take.
    budget: u64,
    /// The line of the step that is running.
    line: u32,
}

/// Runs a launch to its end, and returns the counts for its line of the report, if there is one.
pub fn run(launch: &Launch, heap: &mut Heap) -> Result<Option<Value>> {
    let kernel = &*launch.kernel;
    let dynamic = Extent { offset: 0, size: launch.dynamic_shared_bytes };
    let shared = [dynamic].into_iter().chain(kernel.shared[1..].iter().copied()).enumerate();
    let shared =
        shared.map(|(slot, extent)| Buffer::new(to_generic(Space::Shared, shared_address(slot, extent)), extent.size));
    let mut machine = Machine {
        launch,
        kernel,
        heap,
        shared: shared.collect::<Result<_>>()?,
        races: RaceDetector::default(),
        counts: Counts::default(),
        counts_traffic: SETTINGS.report.is_some(),
        allowed: SETTINGS.allowed,
        random: Rng::with_seed(SETTINGS.seed),
        budget: 0,
        line: 0,
    };
    let mut warps = launch.warps();
    let blocks = launch.grid.into_iter().map(u64::from).product();
    let blocks_run = SETTINGS.sampled_blocks.map_or(blocks, |sample| sample.min(blocks));
    for block in shuffled(blocks, machine.random.fork()).take(blocks_run as usize) {
        machine.run_block(block, &mut warps).map_err(|fault| launch.explain(block, *fault))?;
    }
    Ok(machine.counts_traffic.then(|| {
        let mut counts = machine.counts.to_json(blocks_run, blocks);
        counts["blocks_run"] = blocks_run.into();
        counts
    }))
}

/// A Fisher-Yates shuffle of `0..count` that stores only the displaced items, so that a small
/// sample of a huge grid is cheap.
fn shuffled(count: u64, mut random: Rng) -> impl Iterator<Item = u64> {
    let mut displaced = FxHashMap::default();
    (0..count).map(move |next| {
        let first = displaced.remove(&next).unwrap_or(next);
        let pick = random.u64(next..count);
        if pick == next { first } else { displaced.insert(pick, first).unwrap_or(pick) }
    })
}

fn coordinates(index: u64, sizes: [u32; 3]) -> [u64; 3] {
    let [width, height, _] = sizes.map(u64::from);
    [index % width, index / width % height, index / width / height]
}

fn describe(index: u64, sizes: [u32; 3]) -> String {
    let [x, y, z] = coordinates(index, sizes);
    format!("({x}, {y}, {z})")
}

impl Launch {
    pub fn threads_per_block(&self) -> u32 {
        self.block.iter().product()
    }

    /// One block's warps, with the presets that all blocks share. Each block uses them in turn.
    fn warps(&self) -> Vec<Warp> {
        let threads = self.threads_per_block() as usize;
        let warps = (0..threads).step_by(WARP_SIZE).map(|first_thread| {
            let mut warp = Warp::new(self.kernel.as_ref(), first_thread, (threads - first_thread).min(WARP_SIZE));
            for &(register, preset) in &self.kernel.presets {
                warp.registers[register as usize] = std::array::from_fn(|lane| match preset {
                    Preset::Constant(bits) => bits,
                    Preset::Thread(axis) => coordinates((first_thread + lane) as u64, self.block)[axis],
                    Preset::BlockSize(axis) => self.block[axis].into(),
                    Preset::GridSize(axis) => self.grid[axis].into(),
                    Preset::Lane => lane as u64,
                    Preset::Warp => (first_thread / WARP_SIZE) as u64,
                    Preset::DynamicSharedBytes => self.dynamic_shared_bytes as u64,
                    Preset::Block(_) | Preset::Sm => 0,
                });
            }
            warp
        });
        warps.collect()
    }

    fn explain(&self, block: u64, fault: Fault) -> Error {
        fault.error.status.because(format!(
            "kernel `{}`, block {}, thread {}: {} ({})",
            self.kernel.name,
            describe(block, self.grid),
            describe(fault.thread as u64, self.block),
            fault.error.message,
            quote_line(&self.kernel.source, fault.line),
        ))
    }
}

impl Machine<'_> {
    fn run_block(&mut self, block: u64, warps: &mut [Warp]) -> Outcome {
        self.budget = SETTINGS.instruction_limit;
        self.races.order.start_block(block);
        self.shared.iter_mut().for_each(Buffer::forget_writes);
        warps.iter_mut().for_each(Warp::restart);
        for &(register, preset) in &self.kernel.presets {
            let value = match preset {
                Preset::Block(axis) => coordinates(block, self.launch.grid)[axis],
                Preset::Sm => block % u64::from(SETTINGS.card.sms),
                _ => continue,
            };
            for warp in warps.iter_mut() {
                warp.registers[register as usize].fill(value);
            }
        }
        let mut order = Vec::from_iter(0..warps.len());
        while warps.iter().any(|warp| warp.alive != 0) {
            self.random.shuffle(&mut order);
            for &index in &order {
                self.run_warp(&mut warps[index])?;
            }
            self.release_barriers(warps)?;
        }
        Ok(())
    }

    #[cold]
    fn fault(&self, thread: usize, status: Status, message: impl Into<String>) -> Box<Fault> {
        Box::new(Fault { thread, line: self.line, error: status.because(message) })
    }

    fn thread_name(&self, thread: usize) -> String {
        format!("thread {}", describe(thread as u64, self.launch.block))
    }
}
