//! Runs a launch: a few blocks in turns, and within a block one warp at a time until it must wait.

mod access;
mod barriers;
mod blocks;
mod collectives;
mod console;
mod execute;
mod races;
mod refusals;
mod transfers;
mod warp;

use std::sync::Arc;

use fastrand::Rng;
use serde_json::Value;

use crate::counts::Counts;
use crate::error::{Error, Result, Status};
use crate::lanes::WARP_SIZE;
use crate::memory::{Buffer, Heap};
use crate::program::{Kernel, Preset, quote_line};
use crate::settings::{Allowed, SETTINGS};
use races::RaceDetector;
use warp::Warp;

#[derive(Clone)]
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
    /// The current block has just made an atomic or volatile access to global memory.
    has_talked: bool,
}

/// Runs a launch to its end, and returns the counts for its line of the report, if there is one.
pub fn run(launch: &Launch, heap: &mut Heap) -> Result<Option<Value>> {
    let kernel = &*launch.kernel;
    let mut machine = Machine {
        launch,
        kernel,
        heap,
        shared: Vec::new(),
        races: RaceDetector::default(),
        counts: Counts::default(),
        counts_traffic: SETTINGS.report.is_some(),
        allowed: SETTINGS.allowed,
        random: Rng::with_seed(SETTINGS.seed),
        budget: 0,
        line: 0,
        has_talked: false,
    };
    let blocks = launch.grid.into_iter().map(u64::from).product();
    let blocks_run = SETTINGS.sampled_blocks.map_or(blocks, |sample| sample.min(blocks));
    machine.run_blocks(blocks, blocks_run)?;
    Ok(machine.counts_traffic.then(|| {
        let mut counts = machine.counts.to_json(blocks_run, blocks);
        counts["blocks_run"] = blocks_run.into();
        counts
    }))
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

    /// One block's warps, with the presets that all blocks share.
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
    #[cold]
    fn fault(&self, thread: usize, status: Status, message: impl Into<String>) -> Box<Fault> {
        Box::new(Fault { thread, line: self.line, error: status.because(message) })
    }

    fn thread_name(&self, thread: usize) -> String {
        format!("thread {}", describe(thread as u64, self.launch.block))
    }
}
