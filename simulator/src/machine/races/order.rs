//! Decides whether an earlier access is ordered before what a thread does now.
//!
//! A clock ticks at each barrier and fence, and whenever a block starts or resumes. Whole-block barriers are modelled
//! exactly. The rest is lenient: two threads count as synchronised if the first has released since its access and the
//! second has acquired, whether or not through the same object.
//!
//! Between blocks, a release is a grid-wide fence and then an atomic or volatile write. An acquire is an atomic or
//! volatile read that comes after that write, and then a grid-wide fence.

use crate::lanes::{Mask, WARP_SIZE, lanes_of};

pub type Time = u64;

#[derive(Clone, Copy, Default)]
struct ThreadTimes {
    warp_barrier: Time,
    release: Time,
    acquire: Time,
}

/// What a block has handed to the others.
#[derive(Default)]
struct Releases {
    index: u64,
    /// The grid-wide fences so far, oldest first.
    fences: Vec<Fence>,
    /// How many of them a write has followed.
    completed: usize,
}

struct Fence {
    time: Time,
    /// The last barrier before it. The fence covers the accesses of all threads before that.
    barrier: Time,
    first_thread: usize,
    mask: Mask,
    /// The first atomic or volatile write after it.
    released: Time,
}

/// The times that belong to one resident block.
#[derive(Default)]
pub struct BlockOrder {
    /// Its place among the blocks that have started.
    number: usize,
    start: Time,
    /// The last barrier of the whole block, or else the block's start.
    pub barrier: Time,
    /// The last warp barrier or release by any thread.
    partial: Time,
    /// The last atomic or volatile read of global memory by any thread, and the last that a fence has followed.
    strong_read: Time,
    acquired: Time,
    threads: Vec<ThreadTimes>,
}

#[derive(Default)]
pub struct Order {
    pub now: Time,
    /// The block that is running, and the time since which it has been.
    pub block: BlockOrder,
    resumed: Time,
    /// When each turn began, and the number of the block that took it.
    turns: Vec<(Time, usize)>,
    blocks: Vec<Releases>,
}

impl Order {
    pub fn start_block(&mut self, index: u64, threads: usize) -> BlockOrder {
        self.blocks.push(Releases { index, ..Releases::default() });
        let (number, start, threads) = (self.blocks.len() - 1, self.now + 1, threads.next_multiple_of(WARP_SIZE));
        BlockOrder {
            number,
            start,
            barrier: start,
            threads: vec![ThreadTimes::default(); threads],
            ..BlockOrder::default()
        }
    }

    /// Call this when [`Order::block`] has changed.
    pub fn resume(&mut self) {
        self.now += 1;
        self.resumed = self.now;
        self.turns.push((self.now, self.block.number));
    }

    pub fn block_barrier(&mut self) {
        self.now += 1;
        self.block.barrier = self.now;
    }

    fn tick(&mut self, first_thread: usize, mask: Mask, update: impl Fn(&mut ThreadTimes, Time)) {
        self.now += 1;
        self.block.partial = self.now;
        for lane in lanes_of(mask) {
            update(&mut self.block.threads[first_thread + lane], self.now);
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
        if grid_wide {
            let fence = Fence { time: self.now, barrier: self.block.barrier, first_thread, mask, released: Time::MAX };
            self.blocks[self.block.number].fences.push(fence);
            self.acquire();
        }
    }

    pub fn acquire(&mut self) {
        self.block.acquired = self.block.strong_read;
    }

    pub fn strong_read(&mut self, first_thread: usize, mask: Mask) {
        for lane in lanes_of(mask) {
            self.block.threads[first_thread + lane].acquire = self.now;
        }
    }

    /// Notes an atomic or volatile access to global memory.
    pub fn talk(&mut self, reads: bool, writes: bool) {
        if reads {
            self.block.strong_read = self.now;
        }
        if writes {
            let own = &mut self.blocks[self.block.number];
            own.fences[own.completed..].iter_mut().for_each(|fence| fence.released = self.now);
            own.completed = own.fences.len();
        }
    }

    /// Whether the running block was the one that ran at `time`.
    #[inline]
    pub fn is_own(&self, time: Time) -> bool {
        time >= self.resumed || (time >= self.block.start && self.number_at(time) == self.block.number)
    }

    /// Whether what `other` did at `time` in this block is ordered before `thread`'s present by
    /// something less than a whole-block barrier.
    #[inline]
    pub fn synchronised(&self, time: Time, other: usize, thread: usize, within_warp: bool) -> bool {
        time < self.block.partial && {
            let (theirs, ours) = (&self.block.threads[other], &self.block.threads[thread]);
            let by_warp = within_warp && other / WARP_SIZE == thread / WARP_SIZE;
            by_warp && time < theirs.warp_barrier.min(ours.warp_barrier) || time < theirs.release.min(ours.acquire)
        }
    }

    /// Whether what `other` did at `time` in another block has been handed to this block. An access that is itself
    /// atomic or volatile cannot be served by a stale cache, so it needs no fence on this side.
    pub fn published(&self, time: Time, other: usize, is_strong: bool) -> bool {
        let fences = &self.blocks[self.number_at(time)].fences;
        let covers = |fence: &&Fence| {
            let lane = other.wrapping_sub(fence.first_thread);
            time < fence.barrier || (lane < WARP_SIZE && fence.mask >> lane & 1 == 1)
        };
        let first = fences[fences.partition_point(|fence| fence.time <= time)..].iter().find(covers);
        first.is_some_and(|fence| fence.released < if is_strong { self.block.strong_read } else { self.block.acquired })
    }

    pub fn block_index_at(&self, time: Time) -> u64 {
        self.blocks[self.number_at(time)].index
    }

    fn number_at(&self, time: Time) -> usize {
        self.turns[self.turns.partition_point(|(start, _)| *start <= time) - 1].1
    }
}
