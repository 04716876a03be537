//! Decides whether an earlier access is ordered before what a thread does now.
//!
//! A clock ticks at each block start, barrier and fence. Whole-block barriers are modelled exactly.
//! The rest is lenient: two threads count as synchronised if the first has released since its
//! access and the second has acquired, whether or not through the same object.

use rustc_hash::FxHashMap;

use crate::card::MAX_THREADS_PER_BLOCK;
use crate::lanes::{Mask, WARP_SIZE, lanes_of};

pub type Time = u64;

#[derive(Clone, Copy, Default)]
struct ThreadTimes {
    warp_barrier: Time,
    release: Time,
    acquire: Time,
}

/// A block that has run, and what its grid-wide fences have published.
#[derive(Default)]
struct Block {
    index: u64,
    start: Time,
    /// The last barrier before a fence, which publishes the accesses of all threads before it.
    fenced_barrier: Time,
    fences: FxHashMap<usize, Time>,
}

pub struct Order {
    pub now: Time,
    pub block_start: Time,
    /// The last barrier of the whole block, or else the block's start.
    pub barrier: Time,
    /// The last warp barrier or release by any thread.
    partial: Time,
    /// The last atomic or volatile read by any thread.
    strong_read: Time,
    threads: Vec<ThreadTimes>,
    blocks: Vec<Block>,
}

impl Default for Order {
    fn default() -> Self {
        let threads = vec![ThreadTimes::default(); MAX_THREADS_PER_BLOCK as usize];
        Self { now: 0, block_start: 0, barrier: 0, partial: 0, strong_read: 0, threads, blocks: Vec::new() }
    }
}

impl Order {
    pub fn start_block(&mut self, index: u64) {
        self.block_barrier();
        self.block_start = self.now;
        self.blocks.push(Block { index, start: self.now, ..Block::default() });
    }

    pub fn block_barrier(&mut self) {
        self.now += 1;
        self.barrier = self.now;
    }

    fn tick(&mut self, first_thread: usize, mask: Mask, update: impl Fn(&mut ThreadTimes, Time)) {
        self.now += 1;
        self.partial = self.now;
        for lane in lanes_of(mask) {
            update(&mut self.threads[first_thread + lane], self.now);
        }
    }

    pub fn warp_barrier(&mut self, first_thread: usize, mask: Mask) {
        self.tick(first_thread, mask, |times, now| times.warp_barrier = now);
    }

    pub fn partial_barrier(&mut self, first_thread: usize, mask: Mask) {
        self.tick(first_thread, mask, |times, now| (times.release, times.acquire) = (now, now));
    }

    pub fn fence(&mut self, first_thread: usize, mask: Mask, grid_wide: bool) {
        self.tick(first_thread, mask, |times, now| times.release = now);
        if grid_wide && let Some(block) = self.blocks.last_mut() {
            block.fenced_barrier = self.barrier;
            block.fences.extend(lanes_of(mask).map(|lane| (first_thread + lane, self.now)));
        }
    }

    pub fn strong_read(&mut self, first_thread: usize, mask: Mask) {
        self.strong_read = self.now;
        for lane in lanes_of(mask) {
            self.threads[first_thread + lane].acquire = self.now;
        }
    }

    /// Whether what `other` did at `time` in this block is ordered before `thread`'s present by
    /// something less than a whole-block barrier.
    #[inline]
    pub fn synchronised(&self, time: Time, other: usize, thread: usize, within_warp: bool) -> bool {
        time < self.partial && {
            let (theirs, ours) = (&self.threads[other], &self.threads[thread]);
            let by_warp = within_warp && other / WARP_SIZE == thread / WARP_SIZE;
            by_warp && time < theirs.warp_barrier.min(ours.warp_barrier) || time < theirs.release.min(ours.acquire)
        }
    }

    /// Whether what `other` did at `time` in an earlier block has been handed to this block.
    pub fn published(&self, time: Time, other: usize) -> bool {
        let block = self.block_at(time);
        let fenced = time < block.fenced_barrier || block.fences.get(&other).is_some_and(|&fence| time < fence);
        fenced && self.strong_read >= self.block_start
    }

    pub fn block_index_at(&self, time: Time) -> u64 {
        self.block_at(time).index
    }

    fn block_at(&self, time: Time) -> &Block {
        &self.blocks[self.blocks.partition_point(|block| block.start <= time) - 1]
    }
}
