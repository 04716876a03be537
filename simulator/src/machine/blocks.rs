//! Decides which block runs.
//!
//! Blocks start in a random order, and a few are resident at once. A block keeps the host's thread until it uses an
//! atomic or volatile access to global memory, which is the only way that it can learn of another. From then on it may
//! be set aside for another resident block, so blocks that talk to each other do so in many orders.

use fastrand::Rng;
use rustc_hash::FxHashMap;

use super::races::BlockOrder;
use super::warp::Warp;
use super::{Machine, Outcome};
use crate::error::Result;
use crate::memory::Buffer;
use crate::memory::address::{shared_address, to_generic};
use crate::program::{Extent, Preset};
use crate::ptx::Space;
use crate::settings::SETTINGS;

/// A card promises no number, so a kernel that needs more resident blocks than this is refused.
const RESIDENT_BLOCKS: usize = 4;
/// In a sample, what a block waits for may never run. It is dropped after this many turns of nothing but waiting.
const WAITS_IN_A_SAMPLE: u32 = 16;

/// A resident block. While it runs, the machine holds its shared memory, its budget and its order.
struct Block {
    index: u64,
    warps: Vec<Warp>,
    shared: Vec<Buffer>,
    order: BlockOrder,
    budget: u64,
    waits: u32,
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

impl Machine<'_> {
    /// Runs `count` of the launch's `blocks` to their ends.
    pub(super) fn run_blocks(&mut self, blocks: u64, count: u64) -> Result<()> {
        let mut unstarted = shuffled(blocks, self.random.fork()).take(count as usize).peekable();
        let (mut resident, mut finished) = (Vec::<Block>::new(), Vec::new());
        loop {
            let has_room = resident.len() < RESIDENT_BLOCKS && unstarted.peek().is_some();
            let mut block = match resident.len() + usize::from(has_room) {
                0 => return Ok(()),
                choices => match self.random.usize(..choices) {
                    pick if pick < resident.len() => resident.swap_remove(pick),
                    _ => self.start(unstarted.next().expect("there was one"), finished.pop())?,
                },
            };
            self.trade_places(&mut block);
            self.races.order.resume();
            let outcome = self.take_turn(&mut block);
            self.trade_places(&mut block);
            let is_finished = outcome.map_err(|fault| self.launch.explain(block.index, *fault))?;
            let is_dropped = count < blocks && block.waits > WAITS_IN_A_SAMPLE;
            match (is_finished, is_dropped) {
                (true, _) => finished.push(block),
                (false, false) => resident.push(block),
                (false, true) => {}
            }
        }
    }

    fn trade_places(&mut self, block: &mut Block) {
        std::mem::swap(&mut self.shared, &mut block.shared);
        std::mem::swap(&mut self.races.order.block, &mut block.order);
        std::mem::swap(&mut self.budget, &mut block.budget);
    }

    /// It takes over the memory of a block that has finished, if there is one.
    fn start(&mut self, index: u64, finished: Option<Block>) -> Result<Block> {
        let (mut warps, mut shared) = match finished {
            Some(Block { warps, shared, .. }) => (warps, shared),
            None => (self.launch.warps(), self.new_shared_memory()?),
        };
        shared.iter_mut().for_each(Buffer::forget_writes);
        warps.iter_mut().for_each(Warp::restart);
        for &(register, preset) in &self.kernel.presets {
            let value = match preset {
                Preset::Block(axis) => super::coordinates(index, self.launch.grid)[axis],
                Preset::Sm => index % u64::from(SETTINGS.card.sms),
                _ => continue,
            };
            warps.iter_mut().for_each(|warp| warp.registers[register as usize].fill(value));
        }
        let order = self.races.order.start_block(index, self.launch.threads_per_block() as usize);
        Ok(Block { index, warps, shared, order, budget: SETTINGS.instruction_limit, waits: 0 })
    }

    fn new_shared_memory(&self) -> Result<Vec<Buffer>> {
        let dynamic = Extent { offset: 0, size: self.launch.dynamic_shared_bytes };
        let extents = [dynamic].into_iter().chain(self.kernel.shared[1..].iter().copied()).enumerate();
        extents
            .map(|(slot, extent)| Buffer::new(to_generic(Space::Shared, shared_address(slot, extent)), extent.size))
            .collect()
    }

    /// Gives `true` if the block has finished, and `false` if it is to be set aside.
    fn take_turn(&mut self, block: &mut Block) -> Outcome<bool> {
        let (mut order, mut has_talked) = (Vec::from_iter(0..block.warps.len()), false);
        loop {
            self.random.shuffle(&mut order);
            let mut is_waiting = false;
            for &index in &order {
                is_waiting |= self.run_warp(&mut block.warps[index])?;
            }
            self.release_barriers(&mut block.warps)?;
            has_talked |= std::mem::take(&mut self.has_talked);
            block.waits = if is_waiting { block.waits + 1 } else { 0 };
            if block.warps.iter().all(|warp| warp.alive == 0) {
                return Ok(true);
            }
            if has_talked && (is_waiting || self.random.bool()) {
                return Ok(false);
            }
        }
    }
}
